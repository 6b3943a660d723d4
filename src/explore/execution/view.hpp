#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

namespace lockstep::explore {

/// What a thread knows of the others, as vector clocks. Locks and release stores pass it on.
class View {
 public:
  /// Whether what `thread` did at `time` happens before now.
  [[nodiscard]] bool follows(std::size_t thread, std::uint32_t time) const {
    return thread < times_.size() && time <= times_[thread].happens_before;
  }
  /// Whether a load must take account of it. A futex or unseen code may make that so without
  /// making it happen before.
  [[nodiscard]] bool sees(std::size_t thread, std::uint32_t time) const {
    return thread < times_.size() && time <= times_[thread].visible;
  }

  [[nodiscard]] std::uint32_t time_of(std::size_t thread) const {
    return times_[thread].happens_before;
  }

  [[nodiscard]] std::size_t threads() const { return times_.size(); }

  void set_time(std::size_t thread, std::uint32_t time) {
    if (times_.size() <= thread) times_.resize(thread + 1);
    times_[thread] = {time, time};
  }

  /// Returns whether more happens before it now.
  bool join(const View& other, bool only_visibility = false) {
    bool has_grown = false;
    if (times_.size() < other.times_.size()) times_.resize(other.times_.size());
    for (std::size_t i = 0; i < other.times_.size(); ++i) {
      Times& times = times_[i];
      times.visible = std::max(times.visible, other.times_[i].visible);
      if (only_visibility) continue;
      has_grown |= times.happens_before < other.times_[i].happens_before;
      times.happens_before = std::max(times.happens_before, other.times_[i].happens_before);
    }
    last_fence = std::max(last_fence, other.last_fence);
    clock_readings = std::max(clock_readings, other.clock_readings);
    return has_grown;
  }

  /// In few bytes. Of `last_fence`, only whether it is 0 is kept.
  [[nodiscard]] std::vector<std::uint32_t> packed() const {
    std::vector numbers{
        static_cast<std::uint32_t>((2 * times_.size()) + (last_fence != 0 ? 1 : 0))};
    for (const Times& times : times_)
      numbers.insert(numbers.end(), {times.happens_before, times.visible});
    return numbers;
  }
  void unpack(std::input_iterator auto number) {
    last_fence = *number % 2;
    times_.resize(*number++ / 2);
    for (Times& times : times_) times = {*number++, *number++};
  }

  void clear() {
    times_.clear();
    last_fence = clock_readings = 0;
  }

  /// The step of the latest sequentially consistent fence that it follows.
  std::size_t last_fence = 0;
  /// In a systematic run of an older token, the most readings of the clock in any chain that it
  /// follows.
  std::size_t clock_readings = 0;

 private:
  struct Times {
    std::uint32_t happens_before = 0;
    std::uint32_t visible = 0;
  };
  std::vector<Times> times_;
};

}  // namespace lockstep::explore
