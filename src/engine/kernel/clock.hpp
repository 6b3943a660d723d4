// Simulated time. The ordered clock moves only when no thread can, or when threads only poll.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "thread.hpp"

namespace lockstep::detail::kernel {

class VirtualClock {
 public:
  using Threads = std::span<Context* const>;

  [[nodiscard]] Instant now() const { return now_; }
  /// `never` if no timeout is pending.
  static Instant next_deadline(Threads threads);

  /// Makes ready each thread whose deadline is then past.
  void move_to(Instant time, Threads threads);
  /// Under `Clock::any`, where a strategy fires one timeout and the others stay pending.
  void reach(Instant deadline) { now_ = std::max(now_, deadline); }

  void note_change() { steps_without_change_ = 0; }
  void count_step(Context& thread, Threads threads);
  void restart_counts(Threads threads);

  /// A thread that polls for the end of another's sleep can always move, and so would stop the
  /// clock for good. Every thread that can move must have had its share of steps, since one that
  /// has not may have real work to do first.
  template <class CanRun>
  [[nodiscard]] bool threads_only_poll(Threads threads, std::size_t most_steps_at_one_time,
                                       const CanRun& can_run) const {
    const auto all_have_moved = [&](std::size_t Context::* steps, std::size_t least) {
      return std::ranges::all_of(threads, [&](const Context* thread) {
        return !can_run(*thread) || thread->*steps >= least;
      });
    };
    if (steps_without_change_ >= 500 && all_have_moved(&Context::steps_without_change, 50))
      return true;
    // A loop that changes something, such as a count of its tries, is given much longer.
    return steps_at_this_time_ >= most_steps_at_one_time &&
           all_have_moved(&Context::steps_at_this_time, 100);
  }

 private:
  Instant now_{};
  std::size_t steps_without_change_ = 0;
  std::size_t steps_at_this_time_ = 0;
};

}  // namespace lockstep::detail::kernel
