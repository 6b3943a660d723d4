// The algorithm of Java's ThreadPoolExecutor, under the same function names.
//
// A name in [brackets] is a guard. docs/porting.md gives the race that each one closes, and
// `./run bugs no-GUARD` shows the pool without it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lockstep/detail/callbacks.hpp"
#include "lockstep/detail/control_word.hpp"
#include "lockstep/detail/limits.hpp"
#include "lockstep/detail/threads.hpp"
#include "lockstep/detail/work_queue.hpp"
#include "lockstep/detail/worker_set.hpp"

namespace lockstep::detail {

/// How `add_worker` ended. The last two held a slot for a while and gave it back.
enum class Added : std::uint8_t { started, refused, backed_out, no_thread };

struct Start {
  Added outcome;
  Cause thrown{};  ///< By the factory or the system. A factory may also give nothing.
};

/// How `execute` ended. If the task was not accepted, the caller still has it.
struct Admission {
  bool accepted = false;
  Ticket ticket = no_ticket;  ///< Set if the task was queued.
  bool no_thread = false;     ///< It was refused because the factory gave nothing.
};

template <Platform P>
class Executor : public std::enable_shared_from_this<Executor<P>> {
  using WorkerPtr = std::shared_ptr<Worker<P>>;

 public:
  explicit Executor(Options options)
      : limits(Settings::from(options)),
        queue(options),
        grows_first(options.grow_before_queueing),
        callbacks(std::move(options)) {}

  ControlWord<P> control;
  Limits<P> limits;
  WorkQueue<P> queue;
  const bool grows_first;
  Callbacks<P> callbacks;
  Threads<P> threads;

  // ---- Admission: a core worker, else the queue, else an extra worker, else rejection ----

  Admission execute(Task& task) {
    Word word = control.load();
    if (word.count < limits.of(Bound::core)) {
      if (add_worker_for(task, Bound::core) == Added::started) return {true};
      word = control.load();
    }
    if (grows_first && word.is_running()) {
      if (queue.hand_off(task)) return {true};
      if (add_worker_for(task, Bound::max) == Added::started) return {true};
    }
    if (word.is_running()) {
      if (const auto ticket = queue.offer(task)) return recheck_queued(task, *ticket);
    }
    const Added added = add_worker_for(task, Bound::max);
    return {added == Added::started, no_ticket, added == Added::no_thread};
  }

 private:
  Admission recheck_queued(Task& task, Ticket ticket) {
    const Word word = control.load();
    // [recheck-after-offer] The pool may have shut down, and even terminated, since we looked.
    if (!word.is_running() && (task = remove(ticket))) return {false};

    // [fallback-worker] Core may be zero, or the last worker may have left before the offer.
    if (word.count < workers_for_queue()) {
      const Start start = add_worker(nullptr, Bound::max);
      if (start.outcome == Added::no_thread && control.load().count == 0) {
        // [throw-only-with-task] A caller who hears of a failure must know that the task is dead.
        task = remove(ticket);
        fail_queue(start);
        if (task) throw ThreadStartError(start.thrown, task.tag());
      }
    }
    return {true, ticket};
  }

  /// The workers that a non-empty queue is owed.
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
      start.outcome = enlist(worker, has_task) ? start_thread(worker) : Added::backed_out;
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
      // [state-recheck-on-retry] A lost swap may mean a shutdown, and not a rival for the slot.
      while (word.state == judged) {
        if (word.count >= limits.of(bound)) return false;
        // [reserve-by-cas] Two callers who saw the same free slot cannot both have it.
        if (control.try_reserve(word)) return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool admits_worker(Word word, bool has_task) const {
    // [shutdown-admits-drainer] Tasks accepted before the shutdown still need someone to run them.
    return word.is_running() || (word.is_shutdown() && !has_task && !queue.empty());
  }

  bool enlist(const WorkerPtr& worker, bool has_task) {
    const Lock lock(main_lock_);
    // [recheck-under-lock] Shutdowns hold this lock, so a worker is either seen by them or refused.
    const Word word = control.load();
    const bool welcome = word.is_running() || (word.is_shutdown() && !has_task);
    if (welcome) workers_.add(worker);
    return welcome;
  }

  void add_worker_failed(const WorkerPtr& worker) {
    if (worker) delist(*worker);
    // [failed-start-releases] Otherwise the slot is lost for good.
    control.give_up();
    queue.room().signal();
    // [failed-start-terminates] A shutdown may have been waiting for this slot alone.
    try_terminate();
  }

  // ---- Whoever gives up the last slot answers for the queue. The JDK lacks this part. ----

  Added add_worker_for(Task& task, Bound bound) {
    const Start start = add_worker(&task, bound);
    // [last-slot-answers] Others saw our slot, took it for a worker and left their tasks queued.
    const bool gave_slot_back = start.outcome > Added::refused;
    if (gave_slot_back && control.load().count == 0 && !queue.empty()) add_idle_worker(Bound::max);
    if (start.thrown) std::rethrow_exception(start.thrown.get());
    return start.outcome;
  }

  /// [fail-when-no-thread] The last resort: better to tell the tasks than to leave them waiting.
  void fail_queue(const Start& start) {
    while (control.load().count == 0) {
      Task task = queue.remove_head();
      if (!task) break;
      callbacks.fail_for_no_thread(task, start.thrown);
    }
    try_terminate();
  }

 public:
  Start add_idle_worker(Bound bound) {
    Start start = add_worker(nullptr, bound);
    if (start.outcome == Added::no_thread) fail_queue(start);
    return start;
  }

 private:
  // ---- A worker's life ----

  void work(const WorkerPtr& worker) {
    const InsidePool<P> inside(this);
    callbacks.call_and_report(worker->setup.on_start);
    for (bool again = true; again;) {
      const std::exception_ptr error = run_worker(*worker);
      if (error) callbacks.report(error);
      again = process_worker_exit(worker, /*abrupt=*/error != nullptr);
    }
    callbacks.call_and_report(worker->setup.on_exit);
  }

  /// Returns the exception that ended the worker abruptly, if one did.
  std::exception_ptr run_worker(Worker<P>& worker) {
    Task task = worker.begin();
    while (task || (task = get_task(worker))) {
      // [busy-lock] Keeps out the interrupts that are meant for idle workers.
      worker.lock();
      if (control.load().is_stopping()) {
        // [stop-interrupts] `shutdown_now` may have passed us by, or our wait used up its flag.
        worker.interrupt();
      } else if (worker.clear_interrupt()) {
        // [clear-stale-interrupt] That flag was meant to wake us, not to stop this task...
        // [stop-recheck] ...unless `shutdown_now` set it just after we read the state.
        if (control.load().is_stopping()) worker.interrupt();
      }
      std::exception_ptr error = run_task(worker, task);
      task.reset();
      worker.finish();
      if (error) return error;
    }
    return nullptr;
  }

  std::exception_ptr run_task(Worker<P>& worker, Task& task) {
    if (callbacks.before_execute) {
      if (auto refusal = attempt([&] { callbacks.before_execute(task); })) {
        TaskAccess::fail(task, refusal);
        return refusal;
      }
    }
    std::exception_ptr error = attempt([&] { worker.run(task); });
    if (callbacks.after_execute) {
      if (auto later = attempt([&] { callbacks.after_execute(task, error); })) return later;
    }
    return error;
  }

  /// Returns no task only after giving the worker's slot back.
  Task get_task(Worker<P>& worker) {
    for (bool timed_out = false;;) {
      const Word word = control.load();
      // [shutdown-drains] After `shutdown`, workers stay for as long as there is work.
      if (word.is_stopping() || (word.is_shutdown() && queue.empty())) {
        control.leave();
        return {};
      }

      const Sizes sizes = limits.sizes();
      const bool timed = sizes.core_times_out || word.count > sizes.core;
      const bool surplus = word.count > sizes.max || (timed && timed_out);
      // [last-worker-stays] A task that came just after the timeout should not cost a new thread.
      if (surplus && (word.count > 1 || queue.empty())) {
        // [retire-by-cas] Workers that time out together must not all think they are the extra one.
        if (control.try_retire(word)) return {};
        continue;
      }

      if (Task task = queue.take()) return task;
      const Timeout patience = timed ? limits.keep_alive() : Timeout::forever();
      Taken taken = queue.wait(worker, patience);
      if (taken.task) return std::move(taken.task);
      timed_out = taken.timed_out;
    }
  }

  /// True if this thread has to go on as its own replacement.
  bool process_worker_exit(const WorkerPtr& worker, bool abrupt) {
    // [abrupt-releases] `get_task` did not get the chance.
    if (abrupt) control.die();
    delist(*worker);
    queue.room().signal();
    // [exit-terminates] We may be the last one out, or have an interrupt to pass on.
    try_terminate();

    const Word word = control.load();
    if (word.is_stopping()) return false;
    // [abrupt-replaced] A task's exception must not shrink the pool.
    const bool needed = abrupt || word.count < minimum_workers();
    if (!needed || add_worker(nullptr, Bound::max).outcome != Added::no_thread) return false;

    // [exiting-worker-carries-on] No new thread can start, but this one is still here.
    if (!reserve_slot(/*has_task=*/false, Bound::max)) return false;
    if (enlist(worker, /*has_task=*/false)) return true;
    add_worker_failed(nullptr);
    return false;
  }

  [[nodiscard]] std::size_t minimum_workers() const {
    const std::size_t minimum = limits.sizes().minimum();
    // [minimum-one] A caller who saw our slot just before we retired has left us a task.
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
      // [terminate-waits-for-queue] The count can be zero while a drainer is on its way.
      if (word.is_shutdown() && !queue.empty()) return;

      const Lock lock(main_lock_);
      if (word.count > 0) {
        // [pass-the-interrupt] Workers that went back to waiting after `shutdown` woke them leave
        // one by one, each waking the next from here.
        workers_.interrupt_one_idle();
        return;
      }
      if (control.try_tidy(word)) break;
    }
    // The JDK keeps the main lock for the hook. Ours is not reentrant, and the hook may need it.
    const InsidePool<P> inside(this);
    callbacks.call_and_report(callbacks.terminated);
    const Lock lock(main_lock_);
    control.advance(RunState::terminated);
    terminated_.notify_all();
  }

  void shutdown() {
    {
      const Lock lock(main_lock_);
      control.advance(RunState::shutdown);
      // [shutdown-wakes-idle] They would wait for ever for a task that can no longer come.
      workers_.interrupt_idle();
    }
    queue.room().signal();
    try_terminate();
  }

  std::vector<Task> shutdown_now() {
    std::vector<WorkerPtr> workers;
    {
      const Lock lock(main_lock_);
      workers = workers_.copy();
      control.advance(RunState::stop);
    }
    // No worker can join now. The rest runs stop callbacks and moves tasks, so it holds no lock.
    for (const WorkerPtr& worker : workers) worker->interrupt_if_started();
    queue.room().signal();
    std::vector<Task> drained = queue.drain();
    try_terminate();
    return drained;
  }

  Task remove(Ticket ticket) {
    Task task = queue.remove(ticket);
    // [remove-terminates] A shutdown may have been waiting for this task alone.
    try_terminate();
    return task;
  }

  bool await_termination(Instant deadline) {
    const Lock lock(main_lock_);
    for (bool in_time = true; control.load().state != RunState::terminated;) {
      if (!in_time) return false;
      in_time = lock.wait(terminated_, deadline);
    }
    return true;
  }

  // ---- Plumbing ----

  void interrupt_idle_workers() {
    const Lock lock(main_lock_);
    workers_.interrupt_idle();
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
    return std::make_shared<Worker<P>>(number, std::move(*setup), queue.sleepers());
  }

  Added start_thread(const WorkerPtr& worker) {
    // Each thread shares in owning the executor, so a task may destroy the pool that runs it.
    auto body = [self = this->shared_from_this(), worker] { self->work(worker); };
    threads.start(worker->setup.name, std::move(body));
    return Added::started;
  }

  void delist(Worker<P>& worker) {
    const Lock lock(main_lock_);
    workers_.remove(worker);
  }

  Atomic<P, std::uint64_t> threads_made_{0};
  Mutex<P> main_lock_;
  WorkerSet<P> workers_ LOCKSTEP_GUARDED_BY(main_lock_);
  typename P::Condition terminated_;
};

}  // namespace lockstep::detail
