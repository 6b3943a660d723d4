#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "lockstep/detail/queue/work_queue.hpp"
#include "lockstep/task_queue.hpp"

namespace lockstep::detail {

/// Where queued tasks are kept: a `TaskQueue` that also reports each change as it takes effect.
class Store {
 public:
  virtual ~Store() = default;

  virtual Ticket push(Task& task, Where where) = 0;
  virtual Ticket push_beyond_capacity(Task& task, Where where) = 0;
  /// Pushes some from the front of `tasks` at one instant, or none.
  virtual QueuedRun push_many(std::span<Task> /*tasks*/, Where /*where*/) { return {}; }
  /// `as` is `take` when a worker will run the task, and `remove` otherwise.
  virtual Task pop(EventKind as, Where where) = 0;
  virtual Task remove(Ticket ticket, Where where) = 0;
  virtual std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) = 0;
  /// Zero only if it was empty at some instant, and the reverse. Another number may be too high.
  virtual std::size_t size() = 0;
  /// What it held at one instant.
  virtual std::size_t exact_size() { return size(); }
  virtual std::size_t size_within_capacity() = 0;
};

}  // namespace lockstep::detail
