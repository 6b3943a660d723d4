// All the state of one pool, which its threads and its public object share, and what the executor
// asks of the parts round it.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lockstep/detail/pool/callbacks.hpp"
#include "lockstep/detail/pool/executor.hpp"
#include "lockstep/detail/pool/pool_id.hpp"
#include "lockstep/detail/pool/stop_list.hpp"
#include "lockstep/detail/pool/threads.hpp"
#include "lockstep/detail/pool/timer_workers.hpp"
#include "lockstep/detail/pool/waiting_workers.hpp"
#include "lockstep/detail/pool/worker_thread.hpp"

namespace lockstep::detail {

template <Platform P, WorkQueue<P> Queue>
class PoolCore : public std::enable_shared_from_this<PoolCore<P, Queue>> {
 public:
  using Worker = detail::Worker<P, Queue>;

  explicit PoolCore(Options&& options)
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
  const std::shared_ptr<StopList<P>> stop_list = std::make_shared<StopList<P>>();
  TaskCounts<P> tasks;
  Callbacks<P> callbacks;
  const PoolId id = PoolId::next();
  Executor<P, Queue, PoolCore> executor{control, limits, queue, *this};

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

  /// Returns what the task or a hook threw.
  std::exception_ptr run_and_destroy_task(Worker& worker, Task& task) {
    std::exception_ptr error = callbacks.run_between_hooks(task, [&] { worker.run(task); });
    if (error || TaskAccess::has_failed(task)) tasks.failed.fetch_add(1);
    task.reset();
    return error;
  }

  void report_end_of_task(const std::exception_ptr& error) {
    tasks.task_completed(queue);
    if (error) callbacks.report(error);
  }

  void fail_task(Task& task, const SharedException& why_no_thread) {
    // If there is no memory to build this error, the task is failed with `std::bad_alloc`.
    callbacks.fail(task, attempt([&] { throw ThreadStartError(why_no_thread, task.tag()); }));
  }

  /// A task for which `drained` has no memory is failed.
  void hand_back(Task& task, std::vector<Task>& drained) {
    if (const auto no_memory = attempt([&] { drained.push_back(std::move(task)); })) {
      callbacks.fail(task, no_memory);
    } else {
      tasks.count_not_run();
    }
  }

  void run_terminated_hook() { callbacks.call_terminated(); }
  void stop_subtasks() { stop_list->stop_all(); }

  // ---- Threads that wait on the pool ----

  /// [wake-blocked-callers] A caller under `policy::block` sleeps until its answer may change.
  void wake_blocked_caller() {
    P::observe({EventKind::wake_blocked, {}});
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
  Atomic<P, std::uint64_t> threads_made_{0};
};

}  // namespace lockstep::detail
