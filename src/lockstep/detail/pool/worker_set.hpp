#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "lockstep/detail/intrusive_list.hpp"
#include "lockstep/detail/pool/worker.hpp"

namespace lockstep::detail {

struct WorkerCounts {
  std::size_t size;
  std::size_t largest;
  std::size_t active;
  std::size_t starting_with_task;  ///< Workers that have yet to take up their first task.
  std::uint64_t completed;         ///< Of the tasks that the executor accepted.
  std::uint64_t users_tasks;       ///< Completed tasks as hooks see them.
};

/// What the main lock guards: the workers, the largest size so far and the completed count.
template <Platform P, class Worker>
class WorkerSet {
 public:
  using Copy = std::vector<std::shared_ptr<Worker>>;

  void add(const std::shared_ptr<Worker>& worker, bool with_task, Where where = Where::current()) {
    worker->joined_with_task = with_task;
    list_.add(worker->set_link, worker);
    largest_ = std::max(largest_, list_.members().size());
    P::observe({EventKind::join_set, where});
  }

  /// Does nothing if the worker is not in the set.
  void remove(Worker& worker, Where where = Where::current()) {
    const bool was_member = list_.remove(worker.set_link) != nullptr;
    P::observe({was_member ? EventKind::leave_set : EventKind::was_not_in_set, where});
    if (!was_member) return;
    completed_ += worker.take_completed();
    users_tasks_ += worker.take_users_tasks();
  }

  void interrupt_idle(Where where = Where::current()) {
    for (const auto& worker : list_.members()) worker->interrupt_if_idle(where);
  }

  void interrupt_one_idle(Where where = Where::current()) {
    for (const auto& worker : list_.members()) {
      if (worker->interrupt_if_idle(where)) return;
    }
  }

  [[nodiscard]] Copy copy() const { return {list_.members().begin(), list_.members().end()}; }

  [[nodiscard]] WorkerCounts counts() const {
    WorkerCounts counts{list_.members().size(), largest_, 0, 0, completed_, users_tasks_};
    for (const auto& worker : list_.members()) {
      // A worker counts a task and then becomes idle. Read in the other order, both could miss it.
      const bool is_busy = worker->is_busy();
      const std::uint64_t completed = worker->completed();
      if (is_busy) ++counts.active;
      if (worker->joined_with_task && !is_busy && completed == 0) ++counts.starting_with_task;
      counts.completed += completed;
      counts.users_tasks += worker->users_tasks();
    }
    P::observe(
        {counts.active == counts.size ? EventKind::all_are_busy : EventKind::not_all_are_busy});
    return counts;
  }

 private:
  IntrusiveList<Worker> list_;
  std::size_t largest_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t users_tasks_ = 0;
};

}  // namespace lockstep::detail
