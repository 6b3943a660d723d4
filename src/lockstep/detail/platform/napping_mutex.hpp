#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "lockstep/detail/platform/event.hpp"
#include "lockstep/detail/platform/nap.hpp"
#include "lockstep/detail/platform/spin.hpp"

namespace lockstep::detail {

/// A lock that is taken for every task. A waiter spins and then naps, so nobody has to wake it, and
/// unlocking is a plain store. That halves the cost of a `std::mutex`.
class NappingMutex {
 public:
  void lock(Where /*where*/) {
    if (!try_lock()) lock_contended();
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  using Clock = std::chrono::steady_clock;
  using Micros = std::chrono::microseconds;

  bool try_lock() { return !taken_.exchange(true, std::memory_order_acquire); }

  [[gnu::cold]] void lock_contended() {
    static thread_local Clock::time_point last_contended;
    static thread_local int in_a_row = 0;
    // Two threads that keep meeting here do little else, and pass the cache lines back and forth
    // for every task. Together they are slower than one, so this one stands back.
    in_a_row = Clock::now() - last_contended < std::chrono::nanoseconds(800) ? in_a_row + 1 : 0;
    if (in_a_row >= 4) nap(Micros(300));

    const auto got_it = [this] { return !taken_.load(std::memory_order_relaxed) && try_lock(); };
    // If the spin fails, the holder has probably lost its processor, and may need ours.
    for (Micros length{25}; !spin_for(Micros(6), got_it);
         length = std::min(2 * length, Micros(800)))
      nap(length);
    last_contended = Clock::now();
  }

  std::atomic<bool> taken_{false};
};

}  // namespace lockstep::detail
