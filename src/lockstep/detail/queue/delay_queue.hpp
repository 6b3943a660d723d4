#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <stdexcept>
#include <vector>

#include "lockstep/detail/queue/task_heap.hpp"
#include "lockstep/detail/queue/work_queue.hpp"

namespace lockstep::detail {

/// Added to a timer's ticket, it names only the first run.
inline constexpr Ticket first_run_only = Ticket{1} << 63U;

struct Timer {
  Instant due;
  Ticket periodic = no_ticket;  ///< From `new_periodic_ticket`. It is kept from run to run.
  bool has_run = false;
};

/// The `WorkQueue` of a scheduled pool: earliest deadline first, and no task before its time. It is
/// unbounded, and `empty` only when it holds no task at all, due or not.
///
/// One idle worker, the *timekeeper*, sleeps until the first deadline. The others wait as usual.
template <Platform P>
class DelayQueue {
 public:
  using Waiter = InterruptFlag<P>;

  DelayQueue(const Options& options, BlockedCallers<P>& /*never_blocked*/) {
    if (options.queue || options.queue_capacity || options.grow_before_queueing) {
      throw std::invalid_argument(
          "a scheduled pool takes no queue, queue_capacity or grow_before_queueing");
    }
  }

  Atomic<P, bool> runs_delayed_after_shutdown{true};
  Atomic<P, bool> runs_periodic_after_shutdown{false};

  Ticket new_periodic_ticket() { return periodic_mark + periodic_tasks_.fetch_add(1); }

  /// If this throws, `task` is intact.
  Ticket add(Task& task, const Timer& timer, Where where = Where::current()) {
    const auto tag = task.tag();
    const Lock lock(mutex_);
    const bool is_periodic = timer.periodic != no_ticket;
    Run* const run = is_periodic ? &runs_[timer.periodic] : nullptr;
    Ticket ticket = no_ticket;
    try {
      ticket = tasks_.add(task, timer.due.count(), timer.periodic);
    } catch (...) {
      runs_.erase(timer.periodic);
      throw;
    }
    if (is_periodic) *run = {ticket, timer.has_run};
    P::observe({.kind = EventKind::enqueue, .where = where, .task = tag, .due = timer.due.count()});
    // [earlier-timer-wakes] The timekeeper is asleep until a later deadline, or there is none.
    if (tasks_.first().ticket == ticket) wake_timekeeper(EventKind::enqueue);
    return is_periodic ? timer.periodic : ticket;
  }

  std::optional<Ticket> offer(Task& task, Where where = Where::current()) {
    return offer_beyond_capacity(task, where);
  }

  Ticket offer_beyond_capacity(Task& task, Where where = Where::current()) {
    return add(task, {P::now()}, where);
  }

  bool hand_off(Task& /*task*/, Where /*where*/ = Where::current()) { return false; }

  Taken take(Waiter& worker, Timeout patience, Where where = Where::current()) {
    const Instant deadline = deadline_after<P>(patience);
    TaskHeap::MovedFrom moved_from;
    const Lock lock(mutex_);
    for (bool in_time = true;;) {
      const bool has_timers = !tasks_.empty();
      const Instant first_due = has_timers ? Instant(tasks_.first().rank) : never;
      // [never-early] A wait may end for no reason, or because an earlier timer was cancelled.
      const bool is_due = has_timers && first_due <= P::now();
      P::observe({is_due       ? EventKind::found_due_timer
                  : has_timers ? EventKind::found_later_timer
                               : EventKind::found_no_timer,
                  where});
      if (is_due)
        return {.task = extract(tasks_.first().ticket, moved_from, EventKind::take, where)};
      if (worker.take_interrupt()) {
        P::observe({EventKind::interrupted, where});
        if (has_timers) wake_timekeeper(EventKind::interrupted);
        return {.task = {}, .timed_out = false};
      }
      // [timekeeper-stays] The last worker cannot retire while a timer is queued. If its keep-alive
      // ended its wait, it would come straight back, and with a short one it would spin.
      const bool keeps_time = has_timers && may_keep_time(deadline);
      if (!keeps_time && !in_time) {
        P::observe({EventKind::timed_out, where});
        return {.task = {}, .timed_out = true};
      }
      P::observe({keeps_time ? EventKind::keep_time : EventKind::wait, where});
      if (keeps_time) {
        if (has_timekeeper()) first_changed_.notify_all();
        timekeeper_ = &worker;
        timekeeper_has_keep_alive_ = deadline != never;
        lock.wait(first_changed_, first_due);
        if (timekeeper_ == &worker) timekeeper_ = nullptr;
      } else {
        in_time = lock.wait(timekeeper_wanted_, deadline);
      }
    }
  }

  void wake(Waiter& /*worker*/) {
    // Without the lock, this could fall between the worker's look at its flag and its wait.
    const Lock lock(mutex_);
    first_changed_.notify_all();
    timekeeper_wanted_.notify_all();
  }

  Task remove(Ticket ticket, Where where = Where::current()) {
    TaskHeap::MovedFrom moved_from;
    const Lock lock(mutex_);
    Ticket in_heap = ticket % first_run_only;
    if (in_heap >= periodic_mark) {
      const auto run = runs_.find(in_heap);
      const bool is_named = run != runs_.end() && (ticket < first_run_only || !run->second.has_run);
      in_heap = is_named ? run->second.ticket : no_ticket;
    }
    if (tasks_.find(in_heap) != nullptr)
      return extract(in_heap, moved_from, EventKind::remove, where);
    P::observe({EventKind::remove_missed, where});
    return {};
  }

  Task remove_head(Where where = Where::current()) {
    TaskHeap::MovedFrom moved_from;
    const Lock lock(mutex_);
    return is_empty(where) ? Task()
                           : extract(tasks_.first().ticket, moved_from, EventKind::remove, where);
  }

  /// Removes the next run of some periodic task that has run. Empty if none is queued.
  Task remove_repeated(Where where = Where::current()) {
    TaskHeap::MovedFrom moved_from;
    const Lock lock(mutex_);
    for (const auto& [periodic, run] : runs_) {
      if (run.has_run) return extract(run.ticket, moved_from, EventKind::remove, where);
    }
    return {};
  }

  bool empty(Where where = Where::current()) {
    const Lock lock(mutex_);
    return is_empty(where);
  }

  std::size_t size() {
    const Lock lock(mutex_);
    return tasks_.size();
  }

  std::size_t size_within_capacity() { return size(); }
  static bool holds_timers() { return true; }

  std::vector<Ticket> find_cancelled() {
    std::vector<Ticket> tickets;
    const Lock lock(mutex_);
    for (const TaskHeap::Key& key : tasks_.keys()) {
      const TaskHeap::Slot* slot = tasks_.find(key.ticket);
      if (slot != nullptr && slot->task.is_cancelled()) tickets.push_back(key.ticket);
    }
    return tickets;
  }

  /// Some timer that `matches`, or nothing if none does. The search goes round from `position`, and
  /// leaves it at that timer. So a shutdown finds them all in a few passes, and needs no memory.
  template <class Matches>
  std::optional<Ticket> find_from(std::size_t& position, const Matches& matches) {
    const Lock lock(mutex_);
    for (std::size_t left = tasks_.keys().size(); left > 0; --left, ++position) {
      const TaskHeap::Key& key = tasks_.keys()[position %= tasks_.keys().size()];
      const TaskHeap::Slot* slot = tasks_.find(key.ticket);
      if (slot != nullptr && matches(Timer{Instant(key.rank), slot->note}))
        return slot->note != no_ticket ? slot->note : key.ticket;
    }
    return std::nullopt;
  }

 private:
  static constexpr Ticket periodic_mark = Ticket{1} << TaskHeap::ticket_bits;

  /// The queued run of a periodic task.
  struct Run {
    Ticket ticket = no_ticket;
    bool has_run = false;
  };

  Task extract(Ticket ticket, TaskHeap::MovedFrom& moved_from, EventKind kind, Where where)
      LOCKSTEP_REQUIRES(mutex_) {
    const bool was_first = ticket == tasks_.first().ticket;
    TaskHeap::Slot& slot = *tasks_.find(ticket);
    if (slot.note != no_ticket) runs_.erase(slot.note);
    Task task = tasks_.extract(slot, moved_from);
    P::observe({.kind = kind, .where = where, .task = task.tag()});
    // [next-timer-wakes] The worker that takes this task was the timekeeper, and the task may be a
    // long one.
    const bool needs_timekeeper = !tasks_.empty() && !has_timekeeper();
    // A timekeeper with no timer left must go back to its keep-alive.
    const bool timekeeper_is_done = tasks_.empty() && has_timekeeper();
    if (was_first && (needs_timekeeper || timekeeper_is_done)) wake_timekeeper(kind);
    return task;
  }

  [[nodiscard]] bool has_timekeeper() const LOCKSTEP_REQUIRES(mutex_) {
    return timekeeper_ != nullptr;
  }

  /// A worker with no keep-alive takes over from one that has one. Otherwise neither would time
  /// out, and the pool would stay above its core size until the timer was due.
  [[nodiscard]] bool may_keep_time(Instant deadline) const LOCKSTEP_REQUIRES(mutex_) {
    return !has_timekeeper() || (deadline == never && timekeeper_has_keep_alive_);
  }

  /// If there is no timekeeper, this wakes the other idle workers, and one takes the role.
  void wake_timekeeper(EventKind after) LOCKSTEP_REQUIRES(mutex_) {
    P::observe(
        {after == EventKind::remove ? EventKind::wake_after_removal : EventKind::wake_timekeeper});
    (has_timekeeper() ? first_changed_ : timekeeper_wanted_).notify_all();
  }

  bool is_empty(Where where) LOCKSTEP_REQUIRES(mutex_) {
    P::observe({tasks_.empty() ? EventKind::found_empty : EventKind::found_not_empty, where});
    return tasks_.empty();
  }

  Atomic<P, Ticket> periodic_tasks_{0};
  Mutex<P> mutex_;
  typename P::Condition first_changed_;
  typename P::Condition timekeeper_wanted_;
  TaskHeap tasks_ LOCKSTEP_GUARDED_BY(mutex_);  ///< The note of a periodic task is its ticket.
  std::map<Ticket, Run> runs_ LOCKSTEP_GUARDED_BY(mutex_);
  const Waiter* timekeeper_ LOCKSTEP_GUARDED_BY(mutex_) = nullptr;
  bool timekeeper_has_keep_alive_ LOCKSTEP_GUARDED_BY(mutex_) = false;
};

}  // namespace lockstep::detail
