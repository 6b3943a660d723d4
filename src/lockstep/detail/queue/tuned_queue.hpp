#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "lockstep/detail/queue/fifo_store.hpp"
#include "lockstep/detail/queue/idle_workers.hpp"
#include "lockstep/detail/queue/user_store.hpp"
#include "lockstep/detail/queue/work_queue.hpp"

namespace lockstep::detail {

/// The `WorkQueue` that pools use. Storing tasks is kept apart from waiting for them, so that a
/// busy pool wakes nobody, and so that the store can be the user's own.
template <Platform P>
class TunedQueue {
 public:
  using Waiter = IdleWorker<P>;

  TunedQueue(const Options& options, BlockedCallers<P>& blocked_callers)
      : store_(make_store(options)),
        only_hands_off_(options.queue_capacity == 0U),
        hands_off_(only_hands_off_ || options.grow_before_queueing),
        idle_spin_(options.idle_spin),
        blocked_callers_(blocked_callers) {}

  std::optional<Ticket> offer(Task& task, Where where = Where::current()) {
    if (only_hands_off_) {
      if (hand_off(task, where)) return no_ticket;
    } else if (const Ticket ticket = store_->push(task, where); ticket != no_ticket) {
      idle_.wake_one_to_poll();
      return ticket;
    }
    P::observe({.kind = EventKind::queue_full, .where = where, .task = task.tag()});
    return std::nullopt;
  }

  Ticket offer_beyond_capacity(Task& task, Where where = Where::current()) {
    const Ticket ticket = store_->push_beyond_capacity(task, where);
    idle_.wake_one_to_poll();
    return ticket;
  }

  /// For `execute_all`. One wake-up is enough: each worker that it reaches wakes the next.
  QueuedRun offer_many(std::span<Task> tasks, Where where = Where::current()) {
    const QueuedRun run = store_->push_many(tasks, where);
    if (run.count != 0) idle_.wake_one_to_poll();
    return run;
  }

  bool hand_off(Task& task, Where where = Where::current()) { return idle_.hand_off(task, where); }

  Taken take(Waiter& worker, Timeout patience, Where where = Where::current()) {
    Taken taken{.task = pop(where)};
    if (taken.task) return taken;
    // A polling worker is not on the idle list, so a hand-off would not find it.
    bool polling = !hands_off_ && idle_.try_start_polling();
    taken = poll_and_sleep(worker, polling, deadline_after<P>(patience), where);
    if (polling) idle_.stop_polling();
    // [looker-passes-on] Callers woke nobody while we polled, and we take only one task. That task
    // may be long, and other tasks would wait behind it while another worker sleeps.
    if (store_->size() != 0) {
      P::observe({EventKind::pass_on, where});
      idle_.wake_one_to_poll();
    }
    return taken;
  }

  void wake(Waiter& worker) { idle_.wake_interrupted(worker); }

  Task remove(Ticket ticket, Where where = Where::current()) {
    Task task = ticket == no_ticket ? Task() : store_->remove(ticket, where);
    if (!task) P::observe({EventKind::remove_missed, where});
    return made_room(std::move(task));
  }

  Task remove_head(Where where = Where::current()) {
    return made_room(store_->pop(EventKind::remove, where));
  }

  bool empty(Where where = Where::current()) {
    const bool empty = store_->size() == 0;
    P::observe({empty ? EventKind::found_empty : EventKind::found_not_empty, where});
    return empty;
  }

  std::size_t size() { return store_->exact_size(); }
  std::size_t size_within_capacity() { return store_->size_within_capacity(); }
  std::vector<Ticket> find_cancelled() { return store_->find(&Task::is_cancelled); }

 private:
  static std::unique_ptr<Store> make_store(const Options& options) {
    if (options.queue && options.queue_capacity) {
      throw std::invalid_argument("queue and queue_capacity cannot both be given");
    }
    if (options.queue) return std::make_unique<UserStore<P>>(options.queue);
    constexpr auto unbounded = std::numeric_limits<std::size_t>::max();
    return std::make_unique<FifoStore<P>>(options.queue_capacity.value_or(unbounded));
  }

  Taken poll_and_sleep(Waiter& worker, bool& polling, Instant deadline, Where where) {
    for (;;) {
      if (polling && poll(worker, deadline)) {
        if (Task task = pop(where)) return {.task = std::move(task)};
      }

      idle_.add(worker);
      if (std::exchange(polling, false)) idle_.stop_polling();
      if (hands_off_) {
        blocked_callers_.wake_one();
        spin(worker, deadline, [&] { return worker.chosen.load(); });
      }
      // [look-before-sleep] A caller who queued a task before we were on the list, or while we
      // were polling, woke nobody. We would sleep beside that task.
      const bool work_waits = store_->size() != 0;
      const bool chosen =
          work_waits ? idle_.stay_awake(worker) : idle_.sleep(worker, deadline, where);

      if (worker.handed_task) {
        Taken taken{.task = std::move(worker.handed_task)};
        worker.handed_task.reset();
        return taken;
      }
      polling = chosen;
      if (!chosen && !work_waits) {
        const bool interrupted = worker.take_interrupt();
        P::observe({interrupted ? EventKind::interrupted : EventKind::timed_out, where});
        return {.task = {}, .timed_out = !interrupted};
      }
      if (Task task = pop(where)) return {.task = std::move(task)};
    }
  }

  /// Whether it saw a task. A spin cannot see one from a caller who shares our processor. If we
  /// slept then, each of that caller's tasks would wake us, and we would preempt it.
  bool poll(Waiter& worker, Instant deadline) {
    return spin(worker, deadline, [&] { return store_->size() != 0; }) ||
           P::nap_for_more([&] { return store_->size(); });
  }

  /// Whether `ready` held. A spin of the user's length must not outlast an interrupt or a timeout.
  template <class Ready>
  bool spin(Waiter& worker, Instant deadline, const Ready& ready) {
    if (!(Timeout::zero() < idle_spin_)) return P::spin_until(ready);
    const Instant end = std::min(deadline_after<P>(idle_spin_), deadline);
    return P::spin_until([&] { return ready() || worker.interrupted.load(); }, end) && ready();
  }

  Task pop(Where where) {
    Task task = store_->pop(EventKind::take, where);
    if (task) blocked_callers_.wake_one();
    return task;
  }

  Task made_room(Task task) {
    if (task) blocked_callers_.wake_one();
    return task;
  }

  const std::unique_ptr<Store> store_;
  const bool only_hands_off_;
  const bool hands_off_;
  const Timeout idle_spin_;
  BlockedCallers<P>& blocked_callers_;
  IdleWorkers<P> idle_;
};

}  // namespace lockstep::detail
