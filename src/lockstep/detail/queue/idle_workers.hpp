// The tuned queue's idle workers: how they go to sleep, and the three ways to wake one.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "lockstep/detail/intrusive_list.hpp"
#include "lockstep/detail/queue/work_queue.hpp"

namespace lockstep::detail {

/// The part of a worker that waits.
template <Platform P>
struct IdleWorker : InterruptFlag<P>, std::enable_shared_from_this<IdleWorker<P>> {
  /// Another thread took the worker off the list, for a hand-off or to poll the queue.
  Atomic<P, bool> chosen{false};
  // Guarded by the lock of `IdleWorkers`.
  Task handed_task;
  typename P::Condition wake;
  typename IntrusiveList<IdleWorker>::Link link;
};

/// At most one idle worker is *polling*: it is awake, and will check the queue once more after it
/// stops polling. While there is one, a caller who queues a task need not wake anybody.
template <Platform P>
class IdleWorkers {
 public:
  bool try_start_polling() { return !polling_.exchange(true); }
  void stop_polling() { polling_.store(false); }

  /// From here on other threads can choose `worker`. The worker must call `sleep` or `stay_awake`
  /// next.
  void add(IdleWorker<P>& worker) {
    const Lock lock(mutex_);
    list_.add(worker.link, worker.shared_from_this());
    count_.fetch_add(1);
  }

  /// Ends on being chosen, on an interrupt, or at `deadline`. Says whether it was chosen.
  bool sleep(IdleWorker<P>& worker, Instant deadline, Where where) {
    const Lock lock(mutex_);
    while (!worker.chosen.load() && !worker.interrupted.load()) {
      P::observe({EventKind::wait, where});
      if (!lock.wait(worker.wake, deadline)) break;
    }
    return leave_list(worker);
  }

  /// In place of `sleep`. Says whether it was chosen.
  bool stay_awake(IdleWorker<P>& worker) {
    const Lock lock(mutex_);
    return leave_list(worker);
  }

  /// Makes sure that a worker will check the queue, if any is idle.
  void wake_one_to_poll() {
    if (count_.load() == 0 || polling_.load()) return;
    std::shared_ptr<IdleWorker<P>> worker;
    {
      const Lock lock(mutex_);
      if (list_.members().empty() || !try_start_polling()) return;
      worker = choose();
    }
    worker->wake.notify_all();
  }

  bool hand_off(Task& task, Where where) {
    if (count_.load() == 0) return false;
    std::shared_ptr<IdleWorker<P>> worker;
    {
      const Lock lock(mutex_);
      if (list_.members().empty()) return false;
      worker = choose();
      worker->handed_task = std::move(task);
      P::observe({.kind = EventKind::hand_off, .where = where, .task = worker->handed_task.tag()});
    }
    worker->wake.notify_all();
    return true;
  }

  void wake_interrupted(IdleWorker<P>& worker) {
    // Without the lock, this could fall between the worker's look at its flag and its wait.
    const Lock lock(mutex_);
    worker.wake.notify_all();
  }

 private:
  /// The last to become idle: its cache is warm, and the others get the chance to time out.
  std::shared_ptr<IdleWorker<P>> choose() LOCKSTEP_REQUIRES(mutex_) {
    auto worker = list_.remove(list_.members().back()->link);
    count_.fetch_sub(1);
    worker->chosen.store(true);
    return worker;
  }

  bool leave_list(IdleWorker<P>& worker) LOCKSTEP_REQUIRES(mutex_) {
    if (!list_.remove(worker.link)) return worker.chosen.exchange(false);
    count_.fetch_sub(1);
    return false;
  }

  alignas(cache_line) Atomic<P, std::size_t> count_{0};  ///< Of `list_`, to read without the lock.
  Atomic<P, bool> polling_{false};
  Mutex<P> mutex_;
  IntrusiveList<IdleWorker<P>> list_ LOCKSTEP_GUARDED_BY(mutex_);
};

}  // namespace lockstep::detail
