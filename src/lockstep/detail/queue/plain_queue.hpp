#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "lockstep/detail/queue/work_queue.hpp"

namespace lockstep::detail {

/// The queue to read and to port: first in, first out, with one lock and one condition.
///
/// `P::observe` tells the checker what has just happened. A port leaves those lines out.
template <Platform P>
class PlainQueue {
 public:
  using Waiter = InterruptFlag<P>;

  PlainQueue(const Options& options, BlockedCallers<P>& blocked_callers)
      : capacity_(options.queue_capacity.value_or(std::numeric_limits<std::size_t>::max())),
        blocked_callers_(blocked_callers) {
    if (options.queue) throw std::invalid_argument("the plain queue cannot use Options::queue");
  }

  std::optional<Ticket> offer(Task& task, Where where = Where::current()) {
    if (capacity_ == 0 && hand_off(task, where)) return no_ticket;
    const Lock lock(mutex_);
    if (queued_.size() >= capacity_) {
      P::observe({.kind = EventKind::queue_full, .where = where, .task = task.tag()});
      return std::nullopt;
    }
    return add(queued_, task, EventKind::enqueue, where);
  }

  Ticket offer_beyond_capacity(Task& task, Where where = Where::current()) {
    const Lock lock(mutex_);
    return add(queued_, task, EventKind::enqueue, where);
  }

  bool hand_off(Task& task, Where where = Where::current()) {
    const Lock lock(mutex_);
    if (handed_off_.size() >= waiting_workers_) return false;
    add(handed_off_, task, EventKind::hand_off, where);
    return true;
  }

  Taken take(Waiter& worker, Timeout patience, Where where = Where::current()) {
    const Instant deadline = deadline_after<P>(patience);
    Node node;
    const Lock lock(mutex_);
    for (bool in_time = true;;) {
      // Handed tasks come first: their callers were told that a waiting worker would run them.
      if (!handed_off_.empty()) {
        node = handed_off_.extract(handed_off_.begin());
        return {.task = std::move(node.mapped())};
      }
      if (!queued_.empty()) return {.task = extract(queued_.begin(), node, EventKind::take, where)};
      if (worker.take_interrupt()) {
        P::observe({EventKind::interrupted, where});
        return {.task = {}, .timed_out = false};
      }
      if (!in_time) {
        P::observe({EventKind::timed_out, where});
        return {.task = {}, .timed_out = true};
      }
      ++waiting_workers_;
      blocked_callers_.wake_one();  // A hand-off can succeed now.
      P::observe({EventKind::wait, where});
      in_time = lock.wait(changed_, deadline);
      --waiting_workers_;
    }
  }

  void wake(Waiter& /*worker*/) {
    // Without the lock, this could fall between the worker's look at its flag and its wait.
    const Lock lock(mutex_);
    changed_.notify_all();
  }

  Task remove(Ticket ticket, Where where = Where::current()) {
    Node node;
    const Lock lock(mutex_);
    const auto found = queued_.find(ticket);
    if (found != queued_.end()) return extract(found, node, EventKind::remove, where);
    P::observe({EventKind::remove_missed, where});
    return {};
  }

  Task remove_head(Where where = Where::current()) {
    Node node;
    const Lock lock(mutex_);
    return is_empty(where) ? Task() : extract(queued_.begin(), node, EventKind::remove, where);
  }

  bool empty(Where where = Where::current()) {
    const Lock lock(mutex_);
    return is_empty(where);
  }

  std::size_t size() {
    const Lock lock(mutex_);
    return queued_.size();
  }

  std::size_t size_within_capacity() { return std::min(size(), capacity_); }

  std::vector<Ticket> find_cancelled() {
    std::vector<Ticket> tickets;
    const Lock lock(mutex_);
    for (const auto& [ticket, task] : queued_) {
      if (task.is_cancelled()) tickets.push_back(ticket);
    }
    return tickets;
  }

 private:
  using Tasks = std::map<Ticket, Task>;
  /// Holds a moved-from task, whose destructor is the user's code and may call the pool. Each is
  /// declared before the lock, so that it is destroyed after unlocking.
  using Node = Tasks::node_type;

  Ticket add(Tasks& tasks, Task& task, EventKind kind, Where where) LOCKSTEP_REQUIRES(mutex_) {
    const auto tag = task.tag();
    tasks.try_emplace(++last_ticket_, std::move(task));
    P::observe({.kind = kind, .where = where, .task = tag});
    changed_.notify_all();
    return last_ticket_;
  }

  Task extract(Tasks::iterator at, Node& node, EventKind kind, Where where)
      LOCKSTEP_REQUIRES(mutex_) {
    node = queued_.extract(at);
    P::observe({.kind = kind, .where = where, .task = node.mapped().tag()});
    blocked_callers_.wake_one();
    return std::move(node.mapped());
  }

  bool is_empty(Where where) LOCKSTEP_REQUIRES(mutex_) {
    P::observe({queued_.empty() ? EventKind::found_empty : EventKind::found_not_empty, where});
    return queued_.empty();
  }

  const std::size_t capacity_;
  BlockedCallers<P>& blocked_callers_;
  Mutex<P> mutex_;
  typename P::Condition changed_;
  Tasks queued_ LOCKSTEP_GUARDED_BY(mutex_);
  /// Tasks for waiting workers that have yet to wake. Such tasks do not count as queued.
  Tasks handed_off_ LOCKSTEP_GUARDED_BY(mutex_);
  std::size_t waiting_workers_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
  Ticket last_ticket_ LOCKSTEP_GUARDED_BY(mutex_) = no_ticket;
};

}  // namespace lockstep::detail
