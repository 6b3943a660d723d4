// A model test for a `TaskQueue`: each function must appear to happen at one instant.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "lockstep/model_test.hpp"
#include "lockstep/task_queue.hpp"

namespace lockstep {

/// The model of a queue that is first in, first out, for tasks of equal priority.
class FifoModel {
 public:
  explicit FifoModel(std::size_t capacity = std::numeric_limits<std::size_t>::max())
      : capacity_(capacity) {}

  Ticket push(Task& task) {
    if (tasks_.size() >= capacity_) return no_ticket;
    return tasks_.emplace_back(++last_ticket_, std::move(task)).first;
  }
  Task pop() { return tasks_.empty() ? Task() : remove(tasks_.front().first); }
  Task remove(Ticket ticket) {
    const auto found = std::ranges::find(tasks_, ticket, &std::pair<Ticket, Task>::first);
    if (found == tasks_.end()) return {};
    Task task = std::move(found->second);
    tasks_.erase(found);
    return task;
  }
  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) const {
    std::vector<Ticket> tickets;
    for (const auto& [ticket, task] : tasks_) {
      if (matches(task)) tickets.push_back(ticket);
    }
    return tickets;
  }
  [[nodiscard]] std::size_t size() const { return tasks_.size(); }

 private:
  std::size_t capacity_;
  std::vector<std::pair<Ticket, Task>> tasks_;
  Ticket last_ticket_ = no_ticket;
};

namespace detail::model_test {

/// Tickets may differ from the model's, so a call gives the tags of tasks in their place.
template <class Queue>
struct TaggedQueue {
  template <class... Arguments>
  explicit TaggedQueue(Arguments... arguments) : queue(arguments...) {}

  Ticket push(std::uint32_t tag) {
    Task task([] {}, {.tag = tag});
    return queue.push(task);
  }
  static std::optional<std::uint32_t> tag_of(const Task& task) {
    return task ? std::optional(task.tag()) : std::nullopt;
  }

  Queue queue;
  Ticket kept = no_ticket;
};

}  // namespace detail::model_test

/// A test to which you may add, and must then `check`. For a queue with another order than
/// `FifoModel`'s, give the queue itself as `Model`. Both are constructed from `arguments`.
template <class Queue, class Model = FifoModel, class... Arguments>
auto task_queue_test(Arguments... arguments) {
  using detail::model_test::TaggedQueue;
  const auto tags = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::uint32_t>(0, 100));
  ModelTest<TaggedQueue<Queue>, TaggedQueue<Model>> test(arguments...);
  test.operation(
          "push", [](auto& q, std::uint32_t tag) { return q.push(tag) != no_ticket; }, tags)
      .operation("pop", [](auto& q) { return q.tag_of(q.queue.pop()); })
      .operation("size", [](auto& q) { return q.queue.size(); })
      .operation("count_found",
                 [](auto& q) { return q.queue.find([](const Task&) { return true; }).size(); })
      .operation(
          "push_and_keep_ticket",
          [](auto& q, std::uint32_t tag) { return (q.kept = q.push(tag)) != no_ticket; }, tags)
      .only_on_thread(1)
      .operation(
          "remove_by_that_ticket",
          [](auto& q) { return q.tag_of(q.kept != no_ticket ? q.queue.remove(q.kept) : Task()); })
      .only_on_thread(1);
  return test;
}

}  // namespace lockstep
