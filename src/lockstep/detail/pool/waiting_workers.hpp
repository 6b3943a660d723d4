#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/pool/control_word.hpp"
#include "lockstep/detail/pool/threads.hpp"

namespace lockstep::detail {

/// Workers whose task waits for something that only a worker of the same pool can do: make room, or
/// run a subtask. When every worker is one of these, each is *released*, and must go on by itself.
template <Platform P>
class WaitingWorkers {
 public:
  WaitingWorkers(const ControlWord<P>& control, const Threads<P>& threads)
      : control_(control), threads_(threads) {}

  /// Counts this thread as waiting, if it is a worker. Allocates nothing, and so cannot fail.
  /// Make and destroy it outside any lock that `wake` takes.
  class Waiter {
   public:
    template <class Wake>
    Waiter(WaitingWorkers& all, const Wake& wake) : all_(all), wake_(std::cref(wake)) {
      if (!is_worker_) return;
      const Lock lock(all_.mutex_);
      next_ = std::exchange(all_.first_, this);
      all_.count_.fetch_add(1);
      P::observe({EventKind::count_as_waiting});
      P::observe({EventKind::check_waiting_workers});
      all_.release_all_if_none_is_free();
    }
    Waiter(Waiter&&) = delete;

    ~Waiter() {
      if (!is_worker_) return;
      const Lock lock(all_.mutex_);
      Waiter** link = &all_.first_;
      while (*link != this) link = &(*link)->next_;
      *link = next_;
      all_.count_.fetch_sub(1);
    }

    [[nodiscard]] bool is_released() const { return is_worker_ && is_released_.load(); }

   private:
    friend WaitingWorkers;

    WaitingWorkers& all_;
    const std::function<void()> wake_;
    const bool is_worker_ = all_.threads_.caller_is_pool_thread();
    Atomic<P, bool> is_released_{false};
    Waiter* next_ = nullptr;  ///< Guarded by the lock of `all_`.
  };

  /// Call after releasing a slot: that worker may have been the only one that was not waiting.
  void slot_was_released() {
    P::observe({EventKind::check_waiting_workers});
    if (count_.load() == 0) return;
    const Lock lock(mutex_);
    release_all_if_none_is_free();
  }

 private:
  void release_all_if_none_is_free() LOCKSTEP_REQUIRES(mutex_) {
    const typename Threads<P>::Inside inside(threads_, PoolCall::other);
    const std::size_t waiting = count_.load();
    if (waiting < control_.load().count) return;
    for (Waiter* waiter = first_; waiter != nullptr; waiter = waiter->next_) {
      waiter->is_released_.store(true);
      waiter->wake_();
    }
  }

  const ControlWord<P>& control_;
  const Threads<P>& threads_;
  Atomic<P, std::size_t> count_{0};
  Mutex<P> mutex_;
  Waiter* first_ LOCKSTEP_GUARDED_BY(mutex_) = nullptr;
};

}  // namespace lockstep::detail
