// How timers get into a scheduled pool's queue, back into it after a run, and out at a shutdown.
#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <utility>

#include "lockstep/detail/future/job.hpp"
#include "lockstep/detail/pool/admission.hpp"
#include "lockstep/detail/queue/delay_queue.hpp"

namespace lockstep::detail {

template <Platform P, class Queue>
DelayQueue<P>& timers_of(PoolCore<P, Queue>& pool) {
  return pool.queue;
}

/// `Executor::execute` for a timer, which cannot be a new worker's first task: that runs at once.
template <Platform P, class Queue>
Admission admit_timer(PoolCore<P, Queue>& pool, Task& task, const Timer& timer) {
  if (!pool.control.load().is_running()) return {.accepted = false};
  pool.executor.add_idle_worker(Bound::core);
  const Ticket ticket = timers_of(pool).add(task, timer);
  // [recheck-first-run] A periodic task may have run by now, and be queued again. If we took that
  // run back, our caller would be told that the task never ran.
  Admission admission = pool.executor.recheck_queued(task, ticket + first_run_only);
  admission.ticket = ticket;
  return admission;
}

/// `if_refused(context)` is called if the pool does not take the timer.
template <Platform P, class Queue, class Action>
TaskHandle schedule(PoolCore<P, Queue>& pool, Task& task, const Timer& timer,
                    const Action& if_refused) {
  Submission<P, Queue> context(pool);
  if (!context.admit(PoolCall::schedule, [&] { return admit_timer(pool, task, timer); }).accepted)
    if_refused(context);
  return context.handle();
}

/// Call after the pool is shut down. A timer that is queued later is taken back by its own caller.
template <Platform P, class Queue>
void drop_timers_after_shutdown(PoolCore<P, Queue>& pool) {
  DelayQueue<P>& timers = timers_of(pool);
  const bool keeps_delayed = timers.runs_delayed_after_shutdown.load();
  const bool keeps_periodic = timers.runs_periodic_after_shutdown.load();
  const auto must_go = [&](const Timer& timer) {
    // The clock is read for each. A task from `execute` is due when it is queued, so against an
    // earlier reading it would seem delayed, and be dropped with nobody told.
    return timer.periodic != no_ticket ? !keeps_periodic : !keeps_delayed && timer.due > P::now();
  };
  std::size_t position = 0;
  while (const auto ticket = timers.find_from(position, must_go)) take_back(pool, *ticket);
}

enum class Repeat : std::uint8_t { fixed_delay, fixed_rate, fixed_rate_skipping };

/// The record of a periodic task. A run queues the next only when it is over, so runs never
/// overlap.
template <Platform P, class Queue>
class Periodic final : public Job<P, Task> {
  using Core = PoolCore<P, Queue>;

 public:
  Periodic(Task task, const std::shared_ptr<Core>& its_pool, const Timer& first, Timeout period,
           Repeat repeat, std::weak_ptr<Wrapped> wrapped)
      : Job<P, Task>(std::in_place, std::move(task), its_pool->target.get()),
        core(its_pool),
        timer_(first),
        period_(period),
        repeat_(repeat),
        options_(TaskAccess::options(task)),  // NOLINT(bugprone-use-after-move): it keeps them
        wrapped_(std::move(wrapped)) {}

  std::weak_ptr<Core> core;  ///< Empty if the pool rejected the task.

  Task next_run() { return {Runner<P>(this), options_}; }

  bool run(const std::stop_token& outside, Due<P>& due) override {
    const auto alive = core.lock();
    if (!alive || !may_run(*alive)) return this->give_up(nullptr, due), true;
    const bool returned = this->call_callable(outside);
    if (!returned) alive->callbacks.report(this->error_);
    if (returned && this->unclaim()) {
      queue_next_run(*alive);
    } else {
      this->finish(due);
    }
    return returned;
  }

 private:
  static bool may_run(Core& pool) {
    const Word word = pool.control.load();
    return word.is_running() ||
           (word.is_shutdown() && timers_of(pool).runs_periodic_after_shutdown.load());
  }

  void move_to_next_run() {
    const Instant now = P::now();
    const Instant step = period_.value();
    timer_.has_run = true;
    if (period_.is_forever()) {
      timer_.due = never;
    } else if (repeat_ == Repeat::fixed_delay) {
      timer_.due = now + step;
    } else {
      timer_.due += step;
      if (repeat_ == Repeat::fixed_rate_skipping && timer_.due < now)
        timer_.due += (now - timer_.due + step - Instant(1)) / step * step;
    }
    if (const auto task = wrapped_.lock()) task->ready_at = timer_.due;
  }

  /// This thread is a worker and holds a slot, so the pool cannot terminate meanwhile.
  void queue_next_run(Core& pool) {
    move_to_next_run();
    const Timer timer = timer_;  // Once the task is queued, another worker may run it.
    Task next = next_run();
    const typename Threads<P>::Inside inside(*pool.threads, PoolCall::repeat);
    pool.tasks.count_offered();
    if (const auto no_memory = attempt([&] { timers_of(pool).add(next, timer); })) {
      pool.callbacks.report(no_memory);
      pool.callbacks.fail(next, no_memory);
      pool.tasks.count_not_run();
      return;
    }
    // [recheck-after-repeat] A shutdown or a cancel that came during the run found nothing queued.
    if (!may_run(pool) || this->is_cancelled()) remove_and_count(pool, timer.periodic);
  }

  Timer timer_;
  const Timeout period_;
  const Repeat repeat_;
  const TaskOptions options_;
  const std::weak_ptr<Wrapped>
      wrapped_;  ///< Weak, so that the captures go when the future is done.
};

}  // namespace lockstep::detail
