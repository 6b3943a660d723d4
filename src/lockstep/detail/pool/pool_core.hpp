// All the state of one pool, which its threads and its public object share, and what the executor
// asks of the parts round it.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lockstep/detail/pool/executor.hpp"
#include "lockstep/detail/pool/target.hpp"
#include "lockstep/detail/pool/timer_workers.hpp"
#include "lockstep/detail/pool/worker_thread.hpp"

namespace lockstep::detail {

template <Platform P, WorkQueue<P> Queue>
class PoolCore : public PoolParts<P>, public std::enable_shared_from_this<PoolCore<P, Queue>> {
  using Parts = PoolParts<P>;

 public:
  using Worker = detail::Worker<P, Queue>;
  using Parts::blocked_callers, Parts::callbacks, Parts::control, Parts::limits, Parts::tasks,
      Parts::threads, Parts::waiting_workers;

  explicit PoolCore(Options& options) : Parts(options), queue(options, blocked_callers) {}

  Queue queue;
  Executor<P, Queue, PoolCore> executor{control, limits, queue, *this};
  Ref<Target<P>> target;  ///< Set once, by `make_core`.

  // ---- Threads ----

  /// Null if the factory gives nothing.
  std::shared_ptr<Worker> make_worker() {
    const std::uint64_t number = threads_made_.fetch_add(1) + 1;
    std::optional<ThreadSetup> setup = (*callbacks.thread_factory.get())(number);
    if (!setup) return nullptr;
    return std::make_shared<Worker>(number, std::move(*setup), queue);
  }

  /// Throws if the thread cannot start.
  Added start_thread(const std::shared_ptr<Worker>& worker) {
    const PoolCall call = worker->first_task ? PoolCall::worker_with_task : PoolCall::worker;
    WorkerThread<PoolCore> body(this->shared_from_this(), worker);
    threads->start(worker->setup.name, call, limits.max_unreported(), std::move(body));
    return Added::started;
  }

  // ---- Tasks and hooks ----

  /// Also runs what the task leaves for this worker to go on with. Returns what the last task or
  /// its hooks threw.
  std::exception_ptr run_and_destroy_task(Worker& worker, Task& task) {
    for (Task& next = worker.first_task;; task = std::move(next)) {
      // NOLINTNEXTLINE(bugprone-use-after-move): it is empty again
      std::exception_ptr error = if_thread_ends([&] { return run_one(worker, task, next); },
                                                [&] { after_thread_ends(worker, next); });
      if (!next) return error;
      if (error) callbacks.report_or_abort(error);
    }
  }

  /// Whether a worker may run a new task next, and wake nobody. That overtakes no task or caller.
  bool may_go_straight_on() {
    const Word word = control.load();
    // [straight-on-overtakes-nothing] An endless chain would otherwise starve the queue.
    const bool nothing_waits = queue.size() == 0 && !blocked_callers.are_waiting();
    return nothing_waits && word.is_running() && word.count <= limits.max_unreported();
  }

  void report_end_of_task(const std::exception_ptr& error) {
    tasks.task_completed(queue);
    if (error) callbacks.report(error);
  }

  void fail_task(Task& task, const SharedException& why_no_thread) {
    // If there is no memory to build this error, the task is failed with `std::bad_alloc`.
    callbacks.fail(task, attempt([&] { throw ThreadStartError(why_no_thread, task.tag()); }));
    tasks.count_not_run();
  }

  /// A stand-in is dropped, and a task for which `drained` has no memory is failed.
  void hand_back(Task& task, std::vector<Task>& drained) {
    if (TaskAccess::is_stand_in(task)) {
      task.reset();
    } else if (const auto no_memory = attempt([&] { drained.push_back(std::move(task)); })) {
      callbacks.fail(task, no_memory);
    }
    tasks.count_not_run();
  }

  void run_terminated_hook() { callbacks.call_terminated(); }
  void stop_subtasks() { target->stop_list->stop_all(); }

  // ---- Threads that wait on the pool ----

  /// [wake-blocked-callers] A caller under `policy::block` sleeps until its answer may change.
  void wake_blocked_caller() {
    P::observe({EventKind::wake_blocked});
    blocked_callers.wake_one();
  }

  /// Call after releasing a slot.
  void wake_waiters_for_slot() {
    wake_blocked_caller();
    waiting_workers.slot_was_released();  // [waiting-workers-go-on]
  }

  /// Makes every caller that waits on the pool look at its stop token.
  void wake_for_stop() {
    const typename Threads<P>::Inside inside(*threads, PoolCall::wake_for_stop);
    blocked_callers.wake_all();
    tasks.idle_waiters.wake_all();
    executor.wake_awaiting_threads();
  }

  // ---- Timers. In a pool that is not scheduled, these do nothing. ----

  void add_worker_for_timers() { detail::add_worker_for_timers<P>(*this); }
  void drop_repeated_timers() { detail::drop_repeated_timers(*this); }

 private:
  std::exception_ptr run_one(Worker& worker, Task& task, Task& next) {
    Within<P> mark(target.get());
    TaskAccess::open(task);
    if (!task) return nullptr;
    mark.own_callable = &task;
    mark.next = &next;
    std::exception_ptr error = callbacks.run_between_hooks(task, [&] { worker.run(task); });
    if (error || TaskAccess::has_failed(task)) tasks.failed.fetch_add(1);
    task.reset();
    worker.count_users_task();
    return error;
  }

  void after_thread_ends(Worker& worker, Task& next) {
    worker.count_users_task();
    tasks.failed.fetch_add(1);
    if (!next) return;
    if (const auto refusal = target->give(next, UnderWay::unbounded).refusal)
      callbacks.fail(next, refusal);
    next.reset();
  }

  Atomic<P, std::uint64_t> threads_made_{0};
};

}  // namespace lockstep::detail
