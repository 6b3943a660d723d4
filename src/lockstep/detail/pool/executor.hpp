// The algorithm of Java's ThreadPoolExecutor, under the same function names.
//
// The run state only moves forward:
//
//   RUNNING     accepts tasks
//   SHUTDOWN    refuses tasks and finishes the queue                   after `shutdown`
//   STOP        refuses tasks, drains the queue, interrupts workers    after `shutdown_now`
//   TIDYING     runs the `terminated` hook                             with no work or worker left
//   TERMINATED  wakes `await_termination`
//
// A task goes to the first of these that takes it:
//
//   execute -+-> a new worker, below the core size --------------+-> run_worker runs it
//            +-> the queue --> get_task, on any worker ----------+
//            +-> a new worker, below the maximum size -----------+
//            +-> back to the caller, who rejects it
//
// A worker holds a *slot*: one unit of the count in the control word. `add_worker` reserves it
// before the thread exists, and the worker gives it back before the thread ends.
//
// To port this, also read control_word.hpp, worker.hpp and queue/plain_queue.hpp. A name in
// [brackets] is a guard: docs/porting.md lists them, and `./run bugs no-GUARD` shows the pool
// without one. spec/algorithm.md gives the same algorithm step by step, and must change with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>
#include <vector>

#include "lockstep/detail/platform/deadline.hpp"
#include "lockstep/detail/pool/callbacks.hpp"
#include "lockstep/detail/pool/control_word.hpp"
#include "lockstep/detail/pool/limits.hpp"
#include "lockstep/detail/pool/pool_id.hpp"
#include "lockstep/detail/pool/threads.hpp"
#include "lockstep/detail/pool/timer_workers.hpp"
#include "lockstep/detail/pool/waiting_workers.hpp"
#include "lockstep/detail/pool/worker_set.hpp"
#include "lockstep/detail/queue/work_queue.hpp"

namespace lockstep::detail {

/// How `add_worker` ended.
enum class Added : std::uint8_t {
  started,
  refused,     ///< It got no slot.
  backed_out,  ///< It got a slot, and gave it back because the pool was shutting down.
  no_thread,   ///< It got a slot, and gave it back because the thread could not start.
};

struct Start {
  Added outcome;
  SharedException thrown{};  ///< By the factory or the system. A factory may also give nothing.
};

/// How `execute` ended. If the task was not accepted, the caller still has it.
/// The flags are next to each other so that it is 16 bytes, and is returned in registers.
struct Admission {
  bool accepted = false;
  bool no_thread = false;     ///< It was refused because the factory gave nothing.
  Ticket ticket = no_ticket;  ///< Set if the task was queued.
};

template <Platform P, WorkQueue<P> Queue>
class Executor : public std::enable_shared_from_this<Executor<P, Queue>> {
  using Worker = detail::Worker<P, Queue>;
  using WorkerPtr = std::shared_ptr<Worker>;

 public:
  explicit Executor(Options options)
      : limits(Settings::from(options)),
        blocked_callers(/*any_may_wait=*/options.queue || options.queue_capacity),
        queue(options, blocked_callers),
        grows_first(options.grow_before_queueing),
        removes_on_cancel(options.remove_on_cancel),
        threads(std::make_shared<Threads<P>>(options.stack_size)),
        callbacks(std::move(options), tasks) {}

  ControlWord<P> control;
  Limits<P> limits;
  BlockedCallers<P> blocked_callers;
  Queue queue;
  const bool grows_first;
  const bool removes_on_cancel;
  const std::shared_ptr<Threads<P>> threads;
  WaitingWorkers<P> waiting_workers{control, *threads};
  std::stop_source stop_source;  ///< For subtasks that do not run as a worker's own task.
  TaskCounts<P> tasks;
  Callbacks<P> callbacks;
  const PoolId id = PoolId::next();

  // ---- Admission: a core worker, else the queue, else an extra worker, else rejection ----

  Admission execute(Task& task) {
    Word word = control.load();
    if (word.count < limits.of(Bound::core)) {
      if (add_worker_for(task, Bound::core) == Added::started) return {.accepted = true};
      word = control.load();
    }
    if (word.is_running()) {
      // [grow-first] Our option, which the JDK lacks: try an idle worker and then a new one first.
      if (grows_first && give_to_worker(task)) return {.accepted = true};
      if (const auto ticket = queue.offer(task)) return recheck_queued(task, *ticket);
    }
    const Added added = add_worker_for(task, Bound::max);
    return {.accepted = added == Added::started, .no_thread = added == Added::no_thread};
  }

  Admission recheck_queued(Task& task, Ticket ticket) {
    const Word word = control.load();
    // [recheck-after-offer] Another thread may have shut the pool down, and even terminated it,
    // since we read RUNNING. No worker would come for the task.
    if (!word.is_running() && (task = remove(ticket))) return {.accepted = false};

    // [fallback-worker] Core may be zero, or the last worker may have left before our offer.
    if (word.count < workers_for_queue()) {
      const Start start = add_worker(nullptr, Bound::max);
      if (start.outcome == Added::no_thread && control.load().count == 0) {
        // [throw-only-with-task] If we threw with the task still queued, our caller would take it
        // for dead, and a later worker would run it.
        task = remove(ticket);
        fail_queue(start.thrown);
        if (task) throw ThreadStartError(start.thrown, task.tag());
      }
    }
    return {.accepted = true, .ticket = ticket};
  }

 private:
  bool give_to_worker(Task& task) {
    return queue.hand_off(task) || add_worker_for(task, Bound::max) == Added::started;
  }

  /// How many workers there must be while the queue is not empty. In the JDK it is always 1.
  [[nodiscard]] std::size_t workers_for_queue() const {
    return grows_first ? limits.of(Bound::max) : 1;
  }

  // ---- Starting a worker ----

  /// Takes `first_task`, which may be null, only if the worker starts.
  Start add_worker(Task* first_task, Bound bound) {
    const bool has_task = first_task != nullptr;
    if (!reserve_slot(has_task, bound)) return {Added::refused};

    WorkerPtr worker;
    Start start{Added::no_thread};
    start.thrown = attempt([&] {
      worker = make_worker();
      if (!worker) return;
      if (has_task) worker->first_task = std::move(*first_task);
      start.outcome = join_set(worker, has_task) ? start_thread(worker) : Added::backed_out;
    });
    if (start.outcome == Added::started) return start;

    if (worker && has_task) *first_task = std::move(worker->first_task);
    add_worker_failed(worker);
    return start;
  }

  bool reserve_slot(bool has_task, Bound bound) {
    Word word = control.load();
    while (admits_worker(word, has_task)) {
      const RunState judged = word.state;
      // [state-recheck-on-retry] The swap may have lost to a shutdown. Retrying without a new look
      // at the state would reserve a slot in a pool that has terminated.
      while (word.state == judged) {
        if (word.count >= limits.of(bound)) return false;
        // [reserve-by-cas] Two callers who saw the same free slot would otherwise both take it.
        if (control.try_reserve(word)) return true;
      }
    }
    return false;
  }

  bool admits_worker(Word word, bool has_task) {
    // [shutdown-admits-drainer] Tasks queued before the shutdown may still have no worker.
    return word.is_running() || (word.is_shutdown() && !has_task && !queue.empty());
  }

  bool join_set(const WorkerPtr& worker, bool has_task) {
    const Lock lock(main_lock_);
    // [recheck-under-lock] A shutdown goes through the set under this lock. A worker that joined
    // after that would never be interrupted, and would run a task that should be rejected.
    const Word word = control.load();
    const bool may_join = word.is_running() || (word.is_shutdown() && !has_task);
    if (may_join) workers_.add(worker, has_task);
    return may_join;
  }

  void add_worker_failed(const WorkerPtr& worker) {
    if (worker) leave_set(*worker);
    // [failed-start-releases] Otherwise the count never returns to zero.
    control.give_up();
    // [wake-blocked-callers] Ours, not the JDK's: a caller under `policy::block` may be asleep
    // because this slot was the last. A shutdown wakes such callers too, to reject them.
    blocked_callers.wake_one();
    waiting_workers.slot_was_given_back();  // [waiting-workers-go-on]
    // [failed-start-terminates] A shutdown that saw this slot left the termination to its holder.
    try_terminate();
  }

  // ---- Whoever gives up the last slot answers for the queue. The JDK lacks this part. ----

  Added add_worker_for(Task& task, Bound bound) {
    const Start start = add_worker(&task, bound);
    // [last-slot-answers] Other callers saw our slot, took it for a worker and left their tasks
    // queued. Nobody else will look at the queue again.
    const bool gave_slot_back =
        start.outcome == Added::backed_out || start.outcome == Added::no_thread;
    if (gave_slot_back) serve_queue_if_no_worker();
    if (start.thrown) std::rethrow_exception(start.thrown.get());
    return start.outcome;
  }

  void serve_queue_if_no_worker() {
    if (control.load().count == 0 && !queue.empty()) add_idle_worker(Bound::max);
  }

  /// [fail-when-no-thread] No worker is left and none can start, so nobody would run these tasks.
  void fail_queue(const SharedException& cause) {
    while (control.load().count == 0) {
      Task task = queue.remove_head();
      if (!task) break;
      callbacks.fail_for_no_thread(task, cause);
    }
    try_terminate();
  }

 public:
  Start add_idle_worker(Bound bound) {
    Start start = add_worker(nullptr, bound);
    if (start.outcome == Added::no_thread) fail_queue(start.thrown);
    return start;
  }

 private:
  // ---- A worker's life ----

  void work(const WorkerPtr& worker) {
    if (!run_on_start(worker)) return;
    for (bool again = true; again;) {
      const bool abrupt =
          if_thread_ends([&] { return run_worker(*worker); }, [&] { thread_was_ended(worker); });
      again = process_worker_exit(worker, abrupt);
    }
    add_worker_for_timers<P>(*this);  // [timers-get-a-worker]
    callbacks.call_and_report(worker->setup.on_exit);
  }

  /// True if an exception ended the worker abruptly.
  bool run_worker(Worker& worker) {
    Task task = worker.begin();
    while (task || (task = get_task(worker))) {
      // [busy-lock] `shutdown` and the setters interrupt any worker whose lock is free. Without it,
      // their interrupt would reach this task as a stop request.
      worker.lock();
      add_worker_for_timers<P>(*this);  // [timers-get-a-worker]
      if (control.load().is_stopping()) {
        // [stop-interrupts] `shutdown_now` skips a worker that has not begun, and a wait for a task
        // clears the flag. Either way the task would see no stop request.
        worker.interrupt();
      } else if (worker.clear_interrupt()) {
        // [clear-stale-interrupt] That flag was set to end our wait, just before we took the lock.
        // [stop-recheck] Or `shutdown_now` set it just after we read the state, so we restore it.
        if (control.load().is_stopping()) worker.interrupt();
      }
      const std::exception_ptr error = run_task(worker, task);
      if (error || TaskAccess::has_failed(task)) tasks.failed.fetch_add(1);
      task.reset();
      worker.finish();
      tasks.task_completed(queue);
      if (error) {
        callbacks.report(error);
        return true;
      }
    }
    return false;
  }

  std::exception_ptr run_task(Worker& worker, Task& task) {
    if (callbacks.before_execute) {
      if (auto refusal = attempt_unless_thread_ends([&] { callbacks.before_execute(task); })) {
        TaskAccess::fail(task, refusal);
        return refusal;
      }
    }
    std::exception_ptr error = attempt_unless_thread_ends([&] { worker.run(task); });
    if (callbacks.after_execute) {
      const auto after = [&] { callbacks.after_execute(task, error); };
      if (auto later = attempt_unless_thread_ends(after)) return later;
    }
    return error;
  }

  /// Returns no task only after giving the worker's slot back.
  Task get_task(Worker& worker) {
    for (bool timed_out = false;;) {
      const Word word = control.load();
      // [shutdown-drains] After `shutdown`, workers stay for as long as there are queued tasks.
      if (word.is_stopping() || (word.is_shutdown() && queue.empty())) {
        control.leave();
        return {};
      }

      const Sizes sizes = limits.sizes();
      const bool timed = sizes.core_times_out || word.count > sizes.core;
      const bool surplus = word.count > sizes.max || (timed && timed_out);
      // [last-worker-stays] A task that came just after the timeout should not cost a new thread.
      if (surplus && (word.count > 1 || queue.empty())) {
        // [retire-by-cas] Workers that time out together all read a count above core. With a plain
        // subtraction they would all retire.
        if (control.try_retire(word)) return {};
        continue;
      }

      Taken taken = queue.take(worker, timed ? limits.keep_alive() : Timeout::forever());
      if (taken.task) return std::move(taken.task);
      timed_out = taken.timed_out;
    }
  }

  /// True if this thread has to go on as its own replacement.
  bool process_worker_exit(const WorkerPtr& worker, bool abrupt) {
    // [abrupt-releases] `get_task` gives the slot back, and an abrupt worker never got there.
    if (abrupt) control.die();
    leave_set(*worker);
    blocked_callers.wake_one();             // [wake-blocked-callers]
    waiting_workers.slot_was_given_back();  // [waiting-workers-go-on]
    // [exit-terminates] A shutdown that saw our slot left the termination to us.
    try_terminate();

    const Word word = control.load();
    if (word.is_stopping()) return false;
    // [abrupt-replaced] A task's exception must not shrink the pool.
    const bool needed = abrupt || word.count < minimum_workers();
    if (!needed || add_worker(nullptr, Bound::max).outcome != Added::no_thread) return false;

    // [exiting-worker-carries-on] No new thread can start, so queued tasks have only this one.
    if (!reserve_slot(/*has_task=*/false, Bound::max)) return false;
    if (join_set(worker, /*has_task=*/false)) return true;
    add_worker_failed(nullptr);
    return false;
  }

  std::size_t minimum_workers() {
    const std::size_t minimum = limits.sizes().minimum();
    // [minimum-one] A caller who saw our slot just before we retired has left a task for us.
    const std::size_t for_queue = workers_for_queue();
    return minimum < for_queue && !queue.empty() ? for_queue : minimum;
  }

 public:
  // ---- Stopping ----

  /// Call after anything that lowers the count or empties the queue.
  void try_terminate() {
    for (;;) {
      const Word word = control.load();
      if (word.is_running() || word.state >= RunState::tidying) return;
      // [terminate-waits-for-queue] The count may be zero while a caller is about to add a worker.
      if (word.is_shutdown() && !queue.empty()) return;

      const Lock lock(main_lock_);
      if (word.count > 0) {
        // [pass-the-interrupt] Two workers can see one last task after `shutdown`, and the loser
        // goes back to sleep. We wake one such worker, and it comes here to wake the next.
        workers_.interrupt_one_idle();
        return;
      }
      if (control.try_tidy(word)) break;
    }
    // The JDK keeps the main lock for the hook. Ours is not reentrant, and the hook may need it.
    callbacks.call_terminated();
    const Lock lock(main_lock_);
    control.advance(RunState::terminated);
    terminated_.notify_all();
  }

  void shutdown() {
    {
      const Lock lock(main_lock_);
      control.advance(RunState::shutdown);
      // [shutdown-wakes-idle] They are waiting for a task that can no longer come.
      workers_.interrupt_idle();
    }
    blocked_callers.wake_one();  // [wake-blocked-callers]
    try_terminate();
  }

  /// If it throws `std::bad_alloc`, it has changed nothing.
  std::vector<Task> shutdown_now() {
    std::vector<Task> drained;
    drained.reserve(queue.size());
    std::vector<WorkerPtr> workers;
    {
      const Lock lock(main_lock_);
      workers = workers_.copy();
      control.advance(RunState::stop);
    }
    // No worker can join now. The rest runs stop callbacks and moves tasks, so it holds no lock.
    for (const WorkerPtr& worker : workers) worker->interrupt_if_started();
    P::request_stop(stop_source);
    blocked_callers.wake_one();  // [wake-blocked-callers]
    while (Task task = queue.remove_head()) {
      // Callers may have queued more since the `reserve`. With no memory for one, it is failed.
      const auto no_memory = attempt([&] { drained.push_back(std::move(task)); });
      if (no_memory) callbacks.fail(task, no_memory);
    }
    tasks.count_not_run(drained.size());
    try_terminate();
    return drained;
  }

  Task remove(Ticket ticket) {
    Task task = queue.remove(ticket);
    // [remove-terminates] A shutdown that saw this task left the termination to whoever takes it.
    try_terminate();
    return task;
  }

  bool await_termination(const Deadline<P>& deadline) {
    const Lock lock(main_lock_);
    for (bool in_time = true; control.load().state != RunState::terminated;) {
      if (!in_time || deadline.is_stopped()) return false;
      in_time = lock.wait(terminated_, deadline.at);
    }
    return true;
  }

  // ---- The algorithm ends here. The rest is for the setters, the counters and C++ threads. ----

  void interrupt_idle_workers() {
    const Lock lock(main_lock_);
    workers_.interrupt_idle();
  }

  /// Makes every caller that waits on the pool look at its stop token.
  void wake_for_stop() {
    const typename Threads<P>::Inside inside(*threads, Entry::notification);
    blocked_callers.wake_all();
    tasks.idle_waiters.wake_all();
    const Lock lock(main_lock_);
    terminated_.notify_all();
  }

  WorkerCounts counts() {
    const Lock lock(main_lock_);
    return workers_.counts();
  }

 private:
  WorkerPtr make_worker() {
    const std::uint64_t number = threads_made_.fetch_add(1) + 1;
    std::optional<ThreadSetup> setup = (*callbacks.thread_factory.get())(number);
    if (!setup) return nullptr;
    return std::make_shared<Worker>(number, std::move(*setup), queue);
  }

  Added start_thread(const WorkerPtr& worker) {
    // Each thread shares in owning the executor, so a task may destroy the pool that runs it.
    auto body = [self = this->shared_from_this(), worker] { self->work(worker); };
    const Entry entry = worker->first_task ? Entry::worker_with_task : Entry::worker;
    threads->start(worker->setup.name, entry, limits.max_unreported(), std::move(body));
    return Added::started;
  }

  void leave_set(Worker& worker) {
    const Lock lock(main_lock_);
    workers_.remove(worker);
  }

  /// False if the hook threw, which is a failed start.
  bool run_on_start(const WorkerPtr& worker) {
    if (!worker->setup.on_start) return true;
    const std::exception_ptr error =
        if_thread_ends([&] { return attempt_unless_thread_ends(worker->setup.on_start); },
                       [&] { start_failed_on_thread(worker, thread_ended_error()); });
    if (error) start_failed_on_thread(worker, error);
    return !error;
  }

  /// `add_worker` has already returned, so this thread does what its caller would have done.
  void start_failed_on_thread(const WorkerPtr& worker, const SharedException& cause) {
    const bool had_task = static_cast<bool>(worker->first_task);
    callbacks.report_or_terminate(cause.get());
    if (had_task) callbacks.fail_for_no_thread(worker->first_task, cause);
    worker->first_task.reset();
    add_worker_failed(worker);
    if (had_task) {
      serve_queue_if_no_worker();
    } else {
      fail_queue(cause);
    }
  }

  /// A task or hook called `pthread_exit`. That is an abrupt exit, and the thread cannot stay.
  void thread_was_ended(const WorkerPtr& worker) {
    if (worker->is_busy()) worker->finish();
    tasks.task_completed(queue);
    const SharedException cause = thread_ended_error();
    callbacks.report_or_terminate(cause.get());
    if (process_worker_exit(worker, /*abrupt=*/true)) {
      add_worker_failed(worker);
      fail_queue(cause);
    }
    callbacks.call_and_report(worker->setup.on_exit);
  }

  static std::exception_ptr thread_ended_error() {
    return attempt([] { throw std::runtime_error("a task or hook ended its worker's thread"); });
  }

  Atomic<P, std::uint64_t> threads_made_{0};
  Mutex<P> main_lock_{.is_main_lock = true};
  WorkerSet<P, Worker> workers_ LOCKSTEP_GUARDED_BY(main_lock_);
  typename P::Condition terminated_;
};

}  // namespace lockstep::detail
