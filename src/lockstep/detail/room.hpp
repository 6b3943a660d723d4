#pragma once

#include <cstdint>

#include "lockstep/detail/lock.hpp"

namespace lockstep::detail {

/// Where callers wait for room in a full pool. A caller says `watch`, tries once more, and only
/// then sleeps, so a `signal` that comes in between is not lost.
template <Platform P>
class Room {
 public:
  /// A pool with an unbounded queue is never full, and should not pay for signals.
  explicit Room(bool can_run_out) : can_run_out_(can_run_out) {}

  std::uint64_t watch() {
    const std::uint64_t seen = signals_.load();
    watched_.store(true);
    return seen;
  }

  /// Waits for a signal later than `watch`. False if `deadline` came first.
  bool wait(std::uint64_t seen, Instant deadline) {
    const auto signalled = [&] { return signals_.load() != seen; };
    if (P::spin_until(signalled)) return true;
    const Lock lock(mutex_);
    while (!signalled()) {
      if (!lock.wait(changed_, deadline)) return false;
    }
    return true;
  }

  /// Call after anything that could change a waiting caller's answer.
  void signal() {
    if (!can_run_out_ || !watched_.load()) return;
    {
      const Lock lock(mutex_);
      watched_.store(false);
      signals_.fetch_add(1);
    }
    changed_.notify_all();
  }

 private:
  const bool can_run_out_;
  Atomic<P, bool> watched_{false};
  Atomic<P, std::uint64_t> signals_{0};
  Mutex<P> mutex_;
  typename P::Condition changed_;
};

}  // namespace lockstep::detail
