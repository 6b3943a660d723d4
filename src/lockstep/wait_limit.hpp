#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <chrono>
#include <stop_token>
#include <utility>

#include "lockstep/timeout.hpp"

namespace lockstep {

/// When a wait gives up: after a duration, at a time point, on a stop request, or, written as
/// `{5s, stop}`, at whichever comes first. By default, never.
class WaitLimit {
 public:
  WaitLimit() = default;
  WaitLimit(std::stop_token stop) : stop_(std::move(stop)) {}
  WaitLimit(Timeout length, std::stop_token stop = {}) : length_(length), stop_(std::move(stop)) {}

  template <class Rep, class Period>
  WaitLimit(std::chrono::duration<Rep, Period> length, std::stop_token stop = {})
      : WaitLimit(Timeout(length), std::move(stop)) {}

  /// Its clock is read once, when a wait begins. Setting that clock later does not move the end.
  template <class Clock, class Duration>
  WaitLimit(std::chrono::time_point<Clock, Duration> end, std::stop_token stop = {})
      : end_(end.time_since_epoch()),
        read_clock_([] { return Seconds(Clock::now().time_since_epoch()); }),
        stop_(std::move(stop)) {}

  /// For a wait that begins now. It is negative if the time point has passed.
  [[nodiscard]] Timeout time_left() const {
    return read_clock_ != nullptr ? end_ - read_clock_() : length_;
  }
  [[nodiscard]] const std::stop_token& stop_token() const { return stop_; }

 private:
  /// Floating point, because `time_point::min()` less the present time would overflow.
  using Seconds = std::chrono::duration<long double>;

  Timeout length_ = Timeout::forever();
  Seconds end_{};
  Seconds (*read_clock_)() = nullptr;
  std::stop_token stop_;
};

}  // namespace lockstep

#endif
