#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/queue/task_heap.hpp"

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
    detail::TaskHeap::MovedFrom moved_from;
    const detail::Lock lock(mutex_);
    return tasks_.empty() ? Task() : extract(tasks_.first().ticket, moved_from);
  }

  Task remove(Ticket ticket) noexcept override {
    detail::TaskHeap::MovedFrom moved_from;
    const detail::Lock lock(mutex_);
    return extract(ticket, moved_from);
  }

  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    std::vector<Ticket> tickets;
    const detail::Lock lock(mutex_);
    for (const auto& key : tasks_.keys()) {
      auto* slot = tasks_.find(key.ticket);
      if (slot != nullptr && matches(slot->held())) tickets.push_back(key.ticket);
    }
    return tickets;
  }

  std::size_t size() noexcept override { return size_.load(); }

 private:
  Ticket push_beyond_capacity(Task& task) override {
    const detail::Lock lock(mutex_);
    return add(task);
  }
  [[nodiscard]] std::size_t capacity() const override { return capacity_; }

  Ticket add(Task& task) LOCKSTEP_REQUIRES(mutex_) {
    const Ticket ticket = tasks_.add(task, -std::int64_t{task.priority()});
    size_.store(tasks_.size());
    return ticket;
  }

  Task extract(Ticket ticket, detail::TaskHeap::MovedFrom& moved_from) LOCKSTEP_REQUIRES(mutex_) {
    auto* slot = tasks_.find(ticket);
    if (slot == nullptr) return {};
    size_.store(tasks_.size() - 1);
    return tasks_.extract(*slot, moved_from);
  }

  const std::size_t capacity_;
  detail::Atomic<P, std::size_t> size_{0};
  detail::ShortMutex<P> mutex_;
  detail::TaskHeap tasks_ LOCKSTEP_GUARDED_BY(mutex_);
};

}  // namespace lockstep

#endif
