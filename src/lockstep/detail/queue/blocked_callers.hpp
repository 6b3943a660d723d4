#pragma once

#include <cstdint>
#include <list>

#include "lockstep/detail/platform/lock.hpp"

namespace lockstep::detail {

/// Callers that wait for room in a full pool, as under `policy::block`, or for a pool to be idle.
///
/// Only one is woken at a time, so a free place costs the same however many wait. That caller
/// tries again. A caller that fails sleeps again, and a caller that leaves wakes the next.
template <Platform P>
class BlockedCallers {
 public:
  /// A pool with an unbounded queue is never full, and should not pay for wake-ups.
  explicit BlockedCallers(bool any_may_wait) : any_may_wait_(any_may_wait) {}

  [[nodiscard]] bool are_waiting() const { return any_may_wait_ && wanted_.load(); }

  /// Call after anything that could change a blocked caller's answer.
  void wake_one() {
    if (!are_waiting()) return;
    const Lock lock(mutex_);
    wanted_.store(false);
    changes_.fetch_add(1);
    wake_first();
  }

  /// For a change that concerns one caller, and we do not know which.
  void wake_all() {
    const Lock lock(mutex_);
    changes_.fetch_add(1);
    while (!asleep_.empty()) wake_first();
  }

  /// One blocked call. Call `prepare`, try once more, and only then call `wait`. So room that
  /// a worker makes between the try and the wait is not missed.
  class Caller {
   public:
    explicit Caller(BlockedCallers& all) : all_(all) {}
    Caller(Caller&&) = delete;

    ~Caller() {
      if (!has_slept_) return;
      const Lock lock(all_.mutex_);
      if (is_asleep_) all_.asleep_.erase(place_);
      // While we were awake, workers that made room woke nobody else.
      all_.wake_first();
      P::observe({EventKind::pass_wake_up_on});
    }

    void prepare() {
      changes_seen_ = all_.changes_.load();
      all_.wanted_.store(true);
      P::observe({EventKind::prepare_to_wait});
    }

    /// Waits for a `wake_one` later than `prepare`. False if `deadline` came first.
    bool wait(Instant deadline) {
      const Lock lock(all_.mutex_);
      if (all_.changes_.load() != changes_seen_) {
        P::observe({EventKind::woken_before_sleep});
        return true;
      }
      // A caller that was woken and found no room keeps its place at the front.
      place_ = all_.asleep_.insert(has_slept_ ? all_.asleep_.begin() : all_.asleep_.end(), this);
      has_slept_ = is_asleep_ = true;
      P::observe({EventKind::fall_asleep});
      bool in_time = true;
      while (is_asleep_ && in_time) in_time = lock.wait(woken_, deadline);
      P::observe({is_asleep_ ? EventKind::sleep_timed_out : EventKind::wake_up});
      return in_time;
    }

   private:
    friend BlockedCallers;

    BlockedCallers& all_;
    std::uint64_t changes_seen_ = 0;
    bool has_slept_ = false;
    // Guarded by the lock of `all_`.
    bool is_asleep_ = false;
    typename std::list<Caller*>::iterator place_;
    typename P::Condition woken_;
  };

 private:
  void wake_first() LOCKSTEP_REQUIRES(mutex_) {
    if (asleep_.empty()) return;
    Caller& first = *asleep_.front();
    asleep_.pop_front();
    first.is_asleep_ = false;
    first.woken_.notify_all();
  }

  const bool any_may_wait_;
  Atomic<P, bool> wanted_{false};  ///< Some caller has prepared since the last `wake_one`.
  Atomic<P, std::uint64_t> changes_{0};
  Mutex<P> mutex_;
  std::list<Caller*> asleep_ LOCKSTEP_GUARDED_BY(mutex_);
};

}  // namespace lockstep::detail
