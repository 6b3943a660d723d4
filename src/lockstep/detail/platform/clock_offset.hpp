#pragma once

#include <atomic>
#include <chrono>

#include "lockstep/detail/platform/platform.hpp"

namespace lockstep::detail {

/// What to add to a time of `Clock` for a time of the platform's that is no earlier. Two clocks
/// cannot be read at one instant, so each measurement differs a little. The last answer is given
/// again for as long as it fits, which is until the clock is set.
template <Platform P, class Clock>
Instant clock_offset() {
  static std::atomic<Instant> last{Instant::min()};
  for (int tries = 1;; ++tries) {
    const Instant before = P::now();
    const auto time = std::chrono::floor<Instant>(Clock::now().time_since_epoch());
    const Instant after = P::now();
    Instant seen = last.load();
    if (seen >= before - time && seen <= after - time + std::chrono::milliseconds(1)) return seen;
    // A measurement in which this thread was preempted would not fit later ones.
    const bool is_close = after - before < std::chrono::microseconds(100) || tries >= 8;
    if (is_close && last.compare_exchange_strong(seen, after - time)) return after - time;
  }
}

}  // namespace lockstep::detail
