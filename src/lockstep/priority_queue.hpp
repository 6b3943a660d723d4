#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/task_queue.hpp"

namespace lockstep {

/// Highest `TaskOptions::priority` first, and in order of arrival among equals.
template <detail::Platform P>
class BasicPriorityQueue final : public TaskQueue, public detail::ExceedsCapacity {
 public:
  explicit BasicPriorityQueue(std::size_t capacity = std::numeric_limits<std::size_t>::max())
      : capacity_(capacity) {}

  Ticket push(Task& task) override {
    const detail::Lock lock(mutex_);
    return tasks_.size() < capacity_ ? add(task) : no_ticket;
  }

  Task pop() noexcept override {
    // Declared before the lock, so that the moved-from task is destroyed after unlocking.
    Node node;
    const detail::Lock lock(mutex_);
    if (tasks_.empty()) return {};
    node = extract(tasks_.begin()->first);
    return std::move(node.mapped());
  }

  Task remove(Ticket ticket) noexcept override {
    Node node;
    const detail::Lock lock(mutex_);
    const auto found = ranks_.find(ticket);
    if (found == ranks_.end()) return {};
    node = extract(found->second);
    return std::move(node.mapped());
  }

  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    std::vector<Ticket> tickets;
    const detail::Lock lock(mutex_);
    for (const auto& [rank, task] : tasks_) {
      if (matches(task)) tickets.push_back(rank.second);
    }
    return tickets;
  }

  std::size_t size() noexcept override { return size_.load(); }

 private:
  using Rank = std::pair<std::int64_t, Ticket>;
  using Node = std::map<Rank, Task>::node_type;

  Ticket push_beyond_capacity(Task& task) override {
    const detail::Lock lock(mutex_);
    return add(task);
  }
  [[nodiscard]] std::size_t capacity() const override { return capacity_; }

  Ticket add(Task& task) LOCKSTEP_REQUIRES(mutex_) {
    const Ticket ticket = ++last_ticket_;
    const Rank rank{-std::int64_t{task.priority()}, ticket};
    ranks_.emplace(ticket, rank);
    try {
      tasks_.try_emplace(rank, std::move(task));
    } catch (...) {
      ranks_.erase(ticket);
      throw;
    }
    size_.store(tasks_.size());
    return ticket;
  }

  Node extract(Rank rank) LOCKSTEP_REQUIRES(mutex_) {
    ranks_.erase(rank.second);
    size_.store(ranks_.size());
    return tasks_.extract(rank);
  }

  const std::size_t capacity_;
  detail::Atomic<P, std::size_t> size_{0};
  detail::Mutex<P> mutex_;
  std::map<Rank, Task> tasks_ LOCKSTEP_GUARDED_BY(mutex_);
  std::map<Ticket, Rank> ranks_ LOCKSTEP_GUARDED_BY(mutex_);
  Ticket last_ticket_ LOCKSTEP_GUARDED_BY(mutex_) = no_ticket;
};

}  // namespace lockstep

#endif
