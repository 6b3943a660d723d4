#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "lockstep/detail/platform/event.hpp"
#include "lockstep/detail/platform/nap.hpp"
#include "lockstep/detail/platform/spin.hpp"

namespace lockstep::detail {

/// A lock that is taken for every task. A waiter spins and then naps, so nobody has to wake it, and
/// unlocking is a plain store. That saves one of the two atomic operations of a `std::mutex`.
class NappingMutex {
 public:
  void lock(Where /*where*/) {
    if (!try_lock()) lock_contended();
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  using Micros = std::chrono::microseconds;

  bool try_lock() { return !taken_.exchange(true, std::memory_order_acquire); }

  [[gnu::cold]] void lock_contended() {
    for (Micros length{25};; length = std::min(2 * length, Micros(800))) {
      // Tries are far apart, so that the holder gets through many tasks with a warm cache.
      for (int tries = 0; tries < 3; ++tries) {
        spin_for(Micros(3), [] { return false; });
        if (!taken_.load(std::memory_order_relaxed) && try_lock()) return;
      }
      nap(length);  // The holder has probably lost its processor, and may need ours.
    }
  }

  std::atomic<bool> taken_{false};
};

}  // namespace lockstep::detail
