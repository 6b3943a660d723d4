#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "lockstep/detail/queue/fifo_store.hpp"
#include "lockstep/task_queue.hpp"

namespace lockstep::detail {

struct TaskQueueAccess {
  static auto& has_pool(TaskQueue& queue) { return queue.has_pool_; }
};

/// `Options::queue`. A queue of the user's cannot be made to go beyond its capacity, so such tasks
/// wait behind it, in `overflow_`.
template <Platform P>
class UserStore final : public Store {
 public:
  explicit UserStore(std::shared_ptr<TaskQueue> queue) : queue_(std::move(queue)) {
    // Two pools on one queue would run and drain each other's tasks, and not wake for them.
    if (TaskQueueAccess::has_pool(*queue_).exchange(true)) {
      throw std::invalid_argument("queue already serves another pool");
    }
  }
  UserStore(UserStore&&) = delete;
  ~UserStore() override { TaskQueueAccess::has_pool(*queue_).store(false); }

  Ticket push(Task& task, Where where) override {
    // Otherwise new tasks could keep the queue from emptying, and the overflow would never run.
    if (overflow_size() != 0) return no_ticket;
    const auto tag = task.tag();
    const Ticket ticket = queue_->push(task);
    if (ticket != no_ticket) P::observe({.kind = EventKind::enqueue, .where = where, .task = tag});
    return ticket;
  }

  Ticket push_beyond_capacity(Task& task, Where where) override {
    if (ours_ == nullptr) return overflow_mark + overflow_.push(task, where);
    const auto tag = task.tag();
    const Ticket ticket = ours_->push_beyond_capacity(task);
    P::observe({.kind = EventKind::enqueue, .where = where, .task = tag});
    return ticket;
  }

  Task pop(EventKind as, Where where) override {
    Task task = queue_->pop();
    if (!task && ours_ == nullptr) return overflow_.pop(as, where);
    P::observe(task ? Event{.kind = as, .where = where, .task = task.tag()}
                    : Event{EventKind::found_empty, where});
    return task;
  }

  Task remove(Ticket ticket, Where where) override {
    if (ours_ == nullptr && ticket >> 48U == overflow_mark >> 48U) {
      if (Task task = overflow_.remove(ticket - overflow_mark, where)) return task;
    }
    Task task = queue_->remove(ticket);
    if (task) P::observe({.kind = EventKind::remove, .where = where, .task = task.tag()});
    return task;
  }

  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    std::vector<Ticket> tickets = queue_->find(matches);
    if (overflow_size() == 0) return tickets;
    for (const Ticket ticket : overflow_.find(matches)) tickets.push_back(overflow_mark + ticket);
    return tickets;
  }

  /// No task moves from one part to the other, so one that is queued throughout is counted.
  std::size_t size() override { return queue_->size() + overflow_size(); }

  std::size_t size_within_capacity() override {
    return ours_ == nullptr ? queue_->size() : std::min(queue_->size(), ours_->capacity());
  }

 private:
  /// Top bits that the tickets of a queue which counts up or down never reach.
  static constexpr Ticket overflow_mark = Ticket{0xB7E1} << 48U;

  std::size_t overflow_size() { return ours_ == nullptr ? overflow_.size() : 0; }

  const std::shared_ptr<TaskQueue> queue_;
  /// Set if it is one of the library's, which keeps its order beyond its capacity too.
  ExceedsCapacity* const ours_ = dynamic_cast<ExceedsCapacity*>(queue_.get());
  FifoStore<P> overflow_{std::numeric_limits<std::size_t>::max()};
};

}  // namespace lockstep::detail
