// The algorithm of Java's ThreadPoolExecutor, with the functions of spec/algorithm.md.
//
// A task goes to the first of these that takes it:
//
//   execute -+-> a new worker, below the core size --------------+-> run_worker runs it
//            +-> the queue --> get_task, on any worker ----------+
//            +-> a new worker, below the maximum size -----------+
//            +-> back to the caller, who rejects it
//
// A worker holds a *slot*: one unit of the count in the control word. `add_worker` reserves the
// slot before the thread exists, and the worker releases the slot before the thread ends.
//
// To port this, also read control_word.hpp, worker.hpp and queue/plain_queue.hpp. docs/porting.md
// explains every name that the four do not define. A name in [brackets] is a guard, and
// `./run bugs no-GUARD` shows the pool without that guard.
#pragma once

#include <memory>
#include <vector>

#include "lockstep/detail/platform/deadline.hpp"
#include "lockstep/detail/pool/control_word.hpp"
#include "lockstep/detail/pool/limits.hpp"
#include "lockstep/detail/pool/results.hpp"
#include "lockstep/detail/pool/worker_set.hpp"
#include "lockstep/errors.hpp"

namespace lockstep::detail {

/// `Pool` supplies threads, hooks, counters and extensions.
template <Platform P, WorkQueue<P> Queue, class Pool>
class Executor {
  using Worker = detail::Worker<P, Queue>;
  using WorkerPtr = std::shared_ptr<Worker>;

 public:
  Executor(ControlWord<P>& control, const Limits<P>& limits, Queue& queue, Pool& pool)
      : control_(control), limits_(limits), queue_(queue), pool_(pool) {}

  // ---- Admission: a core worker, else the queue, else an extra worker, else rejection ----

  Admission execute(Task& task) {
    Word word = control_.load();
    if (word.count < limits_.of(Bound::core)) {
      if (add_worker_for(task, Bound::core) == Added::started) return {.accepted = true};
      word = control_.load();
    }
    if (word.is_running()) {
      // [grow-first] Our option, which the JDK lacks: try an idle worker and then a new one first.
      if (pool_.grows_first && give_to_worker(task)) return {.accepted = true};
      if (const auto ticket = queue_.offer(task)) return recheck_queued(task, *ticket);
    }
    const Added added = add_worker_for(task, Bound::max);
    return {.accepted = added == Added::started, .no_thread = added == Added::no_thread};
  }

  bool give_to_worker(Task& task) {
    return queue_.hand_off(task) || add_worker_for(task, Bound::max) == Added::started;
  }

  Admission recheck_queued(Task& task, Ticket ticket) {
    const Word word = control_.load();
    const bool needs_worker = is_too_few_for_queue(word);
    // [recheck-after-offer] Another thread may have shut the pool down, and even terminated it,
    // since we read RUNNING. No worker would come for the task.
    if (!word.is_running() && (task = remove(ticket))) return {.accepted = false};

    // [fallback-worker] Core may be zero, or the last worker may have left before our offer.
    if (needs_worker) {
      const Start start = add_worker(nullptr, Bound::max);
      if (start.outcome == Added::no_thread && control_.load().count == 0) {
        // [throw-only-with-task] If we threw with the task still queued, our caller would give
        // the task up, and a later worker would run it.
        task = remove(ticket);
        fail_queue(start.thrown);
        if (task) throw ThreadStartError(start.thrown, task.tag());
      }
    }
    return {.accepted = true, .ticket = ticket};
  }

  /// A queue with tasks needs one worker or, in a pool that grows first, the maximum.
  bool is_too_few_for_queue(Word word) {
    return word.count < (pool_.grows_first ? limits_.of(Bound::max) : 1);
  }

  // ---- Starting a worker ----

  /// Takes `first_task`, which may be null, only if the worker starts.
  Start add_worker(Task* first_task, Bound bound) {
    const bool has_task = first_task != nullptr;
    if (!reserve_slot(has_task, bound)) return {Added::refused};

    WorkerPtr worker;
    Start start{Added::no_thread};
    start.thrown = attempt([&] {
      worker = pool_.make_worker();
      if (!worker) return;
      if (has_task) worker->first_task = std::move(*first_task);
      start.outcome = join_set(worker, has_task) ? pool_.start_thread(worker) : Added::backed_out;
    });
    if (start.outcome == Added::started) return start;

    if (worker && has_task) *first_task = std::move(worker->first_task);
    add_worker_failed(worker);
    return start;
  }

  bool reserve_slot(bool has_task, Bound bound) {
    Word word = control_.load();
    while (admits_worker(word, has_task)) {
      const RunState judged = word.state;
      // [state-recheck-on-retry] The swap may have lost to a shutdown. Retrying without a new look
      // at the state would reserve a slot in a pool that has terminated.
      while (word.state == judged) {
        if (word.count >= limits_.of(bound)) return false;
        // [reserve-by-cas] Two callers who saw the same free slot would otherwise both take it.
        if (control_.try_reserve(word)) return true;
      }
    }
    return false;
  }

  bool admits_worker(Word word, bool has_task) {
    // [shutdown-admits-drainer] Tasks queued before the shutdown may still have no worker.
    return word.is_running() || (word.is_shutdown() && !has_task && !queue_.empty());
  }

  bool join_set(const WorkerPtr& worker, bool has_task) {
    const Lock lock(main_lock_);
    // [recheck-under-lock] A shutdown goes through the set under this lock. A worker that joined
    // afterwards would never be interrupted, and would run a task that should be rejected.
    const Word word = control_.load();
    const bool may_join = word.is_running() || (word.is_shutdown() && !has_task);
    if (may_join) workers_.add(worker, has_task);
    return may_join;
  }

  void leave_set(Worker& worker) {
    const Lock lock(main_lock_);
    workers_.remove(worker);
  }

  void add_worker_failed(const WorkerPtr& worker) {
    if (worker) leave_set(*worker);
    // [failed-start-releases] Otherwise the count never returns to zero.
    control_.release_slot(Reason::not_started);
    pool_.wake_waiters_for_slot();
    // [failed-start-terminates] A shutdown that saw this slot left the termination to its holder.
    try_terminate();
  }

  // ---- The thread that releases the last slot must serve the queue. The JDK lacks this part. ----

  Added add_worker_for(Task& task, Bound bound) {
    const Start start = add_worker(&task, bound);
    // [last-slot-answers] Other callers saw our slot, counted it as a worker and left their tasks
    // queued. Nobody else will look at the queue again.
    const bool released = start.outcome == Added::backed_out || start.outcome == Added::no_thread;
    if (released) serve_queue_if_no_worker();
    if (start.thrown) std::rethrow_exception(start.thrown.get());
    return start.outcome;
  }

  void serve_queue_if_no_worker() {
    if (control_.load().count == 0 && !queue_.empty()) add_idle_worker(Bound::max);
  }

  Start add_idle_worker(Bound bound) {
    Start start = add_worker(nullptr, bound);
    if (start.outcome == Added::no_thread) fail_queue(start.thrown);
    return start;
  }

  /// [fail-when-no-thread] No worker is left and none can start, so nobody would run these tasks.
  void fail_queue(const SharedException& cause) {
    while (control_.load().count == 0) {
      Task task = queue_.remove_head();
      if (!task) break;
      pool_.fail_task(task, cause);
    }
    try_terminate();
  }

  // ---- A worker's life ----

  void work(const WorkerPtr& worker) {
    for (bool again = true; again;) {
      const bool abrupt = run_worker(*worker);
      again = process_worker_exit(worker, abrupt);
    }
  }

  /// True if an exception ended the worker abruptly.
  bool run_worker(Worker& worker) {
    Task task = worker.begin();
    while (task || (task = get_task(worker))) {
      // [busy-lock] `shutdown` and the setters interrupt any worker whose lock is free. If we left
      // ours free, their interrupt would reach this task as a stop request.
      worker.lock();
      pool_.add_worker_for_timers();
      if (control_.load().is_stopping()) {
        // [stop-interrupts] `shutdown_now` skips a worker that has not begun, and a wait for a task
        // clears the flag. Either way the task would see no stop request.
        worker.interrupt();
      } else if (worker.clear_interrupt()) {
        // [clear-stale-interrupt] The flag was set to end our wait, just before we took the lock.
        // [stop-recheck] Or `shutdown_now` set the flag just after we read the state.
        if (control_.load().is_stopping()) worker.interrupt();
      }
      const std::exception_ptr error = pool_.run_and_destroy_task(worker, task);
      worker.finish();
      pool_.report_end_of_task(error);
      if (error) return true;
    }
    return false;
  }

  /// Returns no task only after releasing the worker's slot.
  Task get_task(Worker& worker) {
    for (bool timed_out = false;;) {
      const Word word = control_.load();
      // [shutdown-drains] After `shutdown`, workers stay for as long as there are queued tasks.
      if (word.is_stopping() || (word.is_shutdown() && queue_.empty())) {
        control_.release_slot(Reason::no_more_work);
        return {};
      }

      const Sizes sizes = limits_.sizes();
      const bool timed = sizes.core_times_out || word.count > sizes.core;
      const bool surplus = word.count > sizes.max || (timed && timed_out);
      // [last-worker-stays] A task that came just after the timeout should not cost a new thread.
      if (surplus && (word.count > 1 || queue_.empty())) {
        // [retire-by-cas] Workers that time out together all read a count above core. With a plain
        // subtraction they would all retire.
        if (control_.try_retire(word)) return {};
        continue;
      }

      Taken taken = queue_.take(worker, timed ? limits_.keep_alive() : Timeout::forever());
      if (taken.task) return std::move(taken.task);
      timed_out = taken.timed_out;
    }
  }

  /// True if this thread has to go on as its own replacement.
  bool process_worker_exit(const WorkerPtr& worker, bool abrupt) {
    // [abrupt-releases] `get_task` releases the slot, and an abrupt worker never got there.
    if (abrupt) control_.release_slot(Reason::abrupt_exit);
    leave_set(*worker);
    pool_.wake_waiters_for_slot();
    // [exit-terminates] A shutdown that saw our slot left the termination to us.
    try_terminate();

    const Word word = control_.load();
    if (word.is_stopping()) return false;
    // [abrupt-replaced] A task's exception must not shrink the pool.
    const bool needed = abrupt || is_below_minimum(word);
    if (!needed || add_worker(nullptr, Bound::max).outcome != Added::no_thread) return false;

    // [exiting-worker-carries-on] No new thread can start, so queued tasks have only this thread.
    if (!reserve_slot(/*has_task=*/false, Bound::max)) return false;
    if (join_set(worker, /*has_task=*/false)) return true;
    add_worker_failed(nullptr);
    return false;
  }

  bool is_below_minimum(Word word) {
    if (word.count < limits_.sizes().minimum()) return true;
    // [minimum-one] A caller who saw our slot just before we retired has left a task for us.
    return is_too_few_for_queue(word) && !queue_.empty();
  }

  // ---- Stopping ----

  /// Call after anything that lowers the count or empties the queue.
  void try_terminate() {
    Word word{};
    for (;;) {
      word = control_.load();
      if (word.is_running() || word.state >= RunState::tidying) return;
      // [terminate-waits-for-queue] The count may be zero while a caller is about to add a worker.
      if (word.is_shutdown() && !queue_.empty()) return;

      const Lock lock(main_lock_);
      // [pass-the-interrupt] Two workers can see one last task after `shutdown`, and the loser
      // goes back to sleep. We wake one such worker, which comes here to wake the next.
      if (word.count > 0) return workers_.interrupt_one_idle();
      if (control_.try_tidy(word)) break;
    }
    if (word.is_shutdown()) pool_.drop_repeated_timers();
    // The JDK keeps the main lock for the hook. Ours is not reentrant, and the hook may need it.
    pool_.run_terminated_hook();
    const Lock lock(main_lock_);
    control_.advance(RunState::terminated);
    terminated_.notify_all();
  }

  void shutdown() {
    {
      const Lock lock(main_lock_);
      control_.advance(RunState::shutdown);
      // [shutdown-wakes-idle] Idle workers are waiting for a task that can no longer come.
      workers_.interrupt_idle();
    }
    pool_.wake_blocked_caller();  // [wake-blocked-callers]
    try_terminate();
  }

  /// If this throws `std::bad_alloc`, nothing has changed.
  std::vector<Task> shutdown_now() {
    std::vector<Task> drained;
    drained.reserve(queue_.size());
    typename WorkerSet<P, Worker>::Copy workers;
    {
      const Lock lock(main_lock_);
      workers = workers_.copy();
      control_.advance(RunState::stop);
    }
    // No worker can join now. The rest runs stop callbacks and moves tasks, and so holds no lock.
    for (const WorkerPtr& worker : workers) worker->interrupt_if_started();
    pool_.stop_subtasks();
    pool_.wake_blocked_caller();
    while (Task task = queue_.remove_head()) pool_.hand_back(task, drained);
    try_terminate();
    return drained;
  }

  Task remove(Ticket ticket) {
    Task task = queue_.remove(ticket);
    // [remove-terminates] A shutdown that saw this task left the termination to whoever takes it.
    try_terminate();
    return task;
  }

  bool await_termination(const Deadline<P>& deadline) {
    const Lock lock(main_lock_);
    for (bool in_time = true; control_.load().state != RunState::terminated;) {
      if (!in_time || deadline.is_stopped()) return false;
      in_time = lock.wait(terminated_, deadline.at);
    }
    return true;
  }

  // ---- For stop tokens, setters and counters, which need the main lock ----

  void wake_awaiting_threads() {
    const Lock lock(main_lock_);
    terminated_.notify_all();
  }

  void interrupt_idle_workers() {
    const Lock lock(main_lock_);
    workers_.interrupt_idle();
  }

  WorkerCounts count_workers() {
    const Lock lock(main_lock_);
    return workers_.counts();
  }

 private:
  ControlWord<P>& control_;
  const Limits<P>& limits_;
  Queue& queue_;
  Pool& pool_;
  Mutex<P> main_lock_{.is_main_lock = true};
  WorkerSet<P, Worker> workers_ LOCKSTEP_GUARDED_BY(main_lock_);
  typename P::Condition terminated_;
};

}  // namespace lockstep::detail
