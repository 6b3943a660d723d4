#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "lockstep/detail/queue/work_queue.hpp"
#include "lockstep/task_queue.hpp"

namespace lockstep::detail {

/// Where queued tasks are kept: a `TaskQueue` that also reports each change as it takes effect.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  virtual Ticket push(Task& task, Where where) = 0;
  /// Pushes some from the front of `tasks` at one instant, or none.
  virtual QueuedRun push_many(std::span<Task> /*tasks*/, Where /*where*/) { return {}; }
  /// `as` is `take` when a worker will run the task, and `remove` otherwise.
  virtual Task pop(EventKind as, Where where) = 0;
  virtual Task remove(Ticket ticket, Where where) = 0;
  virtual std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) = 0;
  virtual std::size_t size() = 0;
};

struct TaskQueueAccess {
  static auto& has_pool(TaskQueue& queue) { return queue.has_pool_; }
};

template <Platform P>
class UserStore final : public Store {
 public:
  explicit UserStore(std::shared_ptr<TaskQueue> queue) : queue_(std::move(queue)) {
    // Two pools on one queue would run and drain each other's tasks, and not wake for them.
    if (TaskQueueAccess::has_pool(*queue_).exchange(true)) {
      throw std::invalid_argument("queue already serves another pool");
    }
  }
  UserStore(const UserStore&) = delete;
  UserStore& operator=(const UserStore&) = delete;
  ~UserStore() override { TaskQueueAccess::has_pool(*queue_).store(false); }

  Ticket push(Task& task, Where where) override {
    const auto tag = task.tag();
    const Ticket ticket = queue_->push(task);
    if (ticket != no_ticket) P::observe({EventKind::enqueue, where, tag});
    return ticket;
  }

  Task pop(EventKind as, Where where) override {
    Task task = queue_->pop();
    P::observe(task ? Event{as, where, task.tag()} : Event{EventKind::read_empty, where, 1});
    return task;
  }

  Task remove(Ticket ticket, Where where) override {
    Task task = queue_->remove(ticket);
    if (task) P::observe({EventKind::remove, where, task.tag()});
    return task;
  }

  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    return queue_->find(matches);
  }
  std::size_t size() override { return queue_->size(); }

 private:
  std::shared_ptr<TaskQueue> queue_;
};

}  // namespace lockstep::detail
