#pragma once

#include <cstdint>

#include "lockstep/detail/queue/blocked_callers.hpp"

namespace lockstep::detail {

/// What became of the tasks that no worker completed, and who waits for the pool to be idle.
///
/// Every try at admission is `offered`, and ends as `not_run` or in a worker's completed count. The
/// three only rise, so the pool is idle when they balance.
template <Platform P>
class TaskCounts {
 public:
  void count_offered(std::uint64_t tasks = 1) { offered_.fetch_add(tasks); }

  void count_not_run(std::uint64_t tasks = 1) {
    not_run_.fetch_add(tasks);
    idle_waiters.wake_one();
  }

  /// Call after a worker has counted a task as completed.
  template <class Queue>
  void task_completed(Queue& queue) {
    // [last-task-wakes] Nothing else tells a thread in `wait_idle` to count again.
    if (idle_waiters.are_waiting() && queue.size() == 0) idle_waiters.wake_one();
  }

  /// `completed` was read before this call.
  [[nodiscard]] bool is_idle(std::uint64_t completed) const {
    const std::uint64_t ended = completed + not_run_.load();
    // [count-ends-first] If `offered_` were read first, a task that began and ended after that
    // would make up for one that is still running.
    return ended == offered_.load();
  }

  BlockedCallers<P> idle_waiters{/*any_may_wait=*/true};
  Atomic<P, std::uint64_t> rejected{0};
  Atomic<P, std::uint64_t> failed{0};

 private:
  Atomic<P, std::uint64_t> not_run_{0};
  alignas(cache_line) Atomic<P, std::uint64_t> offered_{0};
};

}  // namespace lockstep::detail
