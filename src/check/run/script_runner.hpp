// Performs a scenario's actions against the pool, as its clients and its tasks.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <utility>

#include "check/judge/task_runs.hpp"
#include "check/parts/client_threads.hpp"
#include "check/parts/script_positions.hpp"
#include "check/parts/script_sync.hpp"
#include "check/run/pool_actions.hpp"
#include "check/run/pool_hooks.hpp"

namespace lockstep::check {

template <TestPlatform P>
class ScriptRunner final : TaskScripts {
 public:
  using Pool = Observed<P>::Pool;

  explicit ScriptRunner(Observed<P>& seen)
      : sync(seen.scenario),
        positions(seen.scenario),
        pool_actions(seen, sync, *this, clients_),
        seen_(seen),
        scenario_(seen.scenario),
        judge_(seen.judge) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Action& action : scenario_.script(i)) {
        has_strand_ = has_strand_ || action.verb == Verb::strand;
        may_destroy_ = may_destroy_ || action.verb == Verb::destroy;
      }
    }
  }

  ScriptSync<P> sync;
  ScriptPositions positions;
  PoolActions<P> pool_actions;
  /// The scenario's own reference. Each action holds another, so any thread may drop the last.
  std::shared_ptr<Pool> pool;

  void make_pool() {
    pool = hooks_.make_pool();
    if (has_strand_) pool_actions.strands.make_strand(*pool);
  }

  void perform(std::size_t script, const std::stop_token& stop = {}) {
    const Actions& actions = scenario_.script(script);
    if (script < scenario_.clients.size()) clients_.add_this_thread(script);
    for (std::size_t index = 0; index < actions.size(); ++index) {
      const Action& action = actions[index];
      positions.enter(script, index);
      if (P::tracing() && !action.is_task_setting()) P::note(scenario_.text(action));
      if (action.verb == Verb::throws) {
        positions.finish(script);
        throw Planned();
      }
      if (action.verb == Verb::end_thread) end_worker_thread(script);
      const TaskContext<P> context(TaskContext<P>::of(action));
      perform(action, stop);
      seen_.left_pool_code();
    }
    positions.finish(script);
  }

 private:
  void created(std::uint32_t task) override { judge_.tasks[task].created.set(); }
  void destroyed(std::uint32_t task) override { runs_.destroyed(task); }
  RelaxedCounter& moved_from_tasks() override { return seen_.moved_from_tasks; }

  /// Only where a worker called the task itself. Otherwise the action does nothing.
  void end_worker_thread(std::size_t script) {
    const TaskRecord& task = judge_.tasks[script - scenario_.clients.size()];
    if (task.given_to_worker == 0 || is_coroutine(task.start.verb) || is_group(task.start.verb))
      return;
    positions.finish(script);
    judge_.worker_finishes();
    seen_.threads_ended_by_tasks.add();
    P::end_thread();
  }

  Result run(std::uint32_t task, const std::stop_token& stop) override {
    const NotInPool ours;
    TaskRecord& record = judge_.tasks[task];
    if (P::tracing()) P::note("run " + record.name);
    const Counted running(record.running);
    record.running_thread.set(static_cast<int>(P::self()));
    runs_.begins(task);
    if (is_group(record.start.verb))
      pool_actions.groups.subtask_runs(record, clients_.has_this_thread());
    if (record.start.verb == Verb::strand) pool_actions.strands.task_runs(task);
    if (is_periodic(record.start.verb)) {
      run_periodic(task, stop);
    } else {
      run_actions(task, stop);
    }
    return task;
  }

  /// Only its first run performs its actions.
  void run_periodic(std::uint32_t task, const std::stop_token& stop) {
    try {
      if (seen_.timers.runs(task) == 1) run_actions(task, stop);
      if (seen_.timers.runs(task) >= TimerJudge::last_run) throw Planned();
    } catch (const Planned&) {
      seen_.errors_to_report.add();
      throw;
    }
    seen_.timers.run_ends(task, seen_.quiet_now());
  }

  void run_actions(std::uint32_t task, const std::stop_token& stop) {
    TaskRecord& record = judge_.tasks[task];
    judge_.task_runs(record);
    runs_.check_stop(record, stop);
    perform(scenario_.clients.size() + task, stop);
    runs_.check_stop(record, stop);
    record.queued_at_return.set(seen_.some_queued_task());
    record.returned.set();
  }

  void perform(const Action& action, const std::stop_token& stop) {
    if (action.is_task_setting()) return;
    switch (action.verb) {
      case Verb::sleep: sleep(action.first); break;
      case Verb::wait: sync.wait(action.first); break;
      case Verb::open: sync.open(action.first); break;
      case Verb::wait_for_stop: sync.wait_for_stop(stop); break;
      case Verb::get:
      case Verb::get_timed:
      case Verb::get_or_stop:
        if (const auto future = sync.await_receipt(action.first).future; future.valid())
          pool_actions.futures.get(future, action, stop);
        break;
      case Verb::cancel:
      case Verb::cancel_quietly:
        if (const auto future = sync.await_receipt(action.first).state())
          pool_actions.futures.cancel(action.first, *future, action.verb == Verb::cancel);
        break;
      case Verb::await_end: pool_actions.futures.await_end(action.first); break;
      case Verb::completion_queue:
      case Verb::when_all:
      case Verb::when_all_succeed:
      case Verb::when_any: pool_actions.futures.wait_for_two(action); break;
      case Verb::end_thread: break;
      case Verb::destroy: destroy(); break;
      default:
        if (!may_destroy_) {
          pool_actions.call(*pool, action, stop);
        } else if (const auto held = hold_pool(/*last_time=*/false)) {
          pool_actions.call(*held, action, stop);
        } else if (const auto started = action.started(); started.size() == 1) {
          sync.post(started[0], {});
        }
    }
  }

  void destroy() {
    pool_actions.calls.destroy(hold_pool(/*last_time=*/true),
                               P::counts_switches && clients_.has_this_thread() && !is_in_task());
  }

  /// Of a client's thread, which may be running a task under caller-runs.
  [[nodiscard]] bool is_in_task() const {
    return positions.current_action(P::self() - 1)->verb != Verb::destroy;
  }

  std::shared_ptr<Pool> hold_pool(bool last_time) {
    const detail::Lock lock(pool_mutex_);
    return last_time ? std::exchange(pool, nullptr) : pool;
  }

  static void sleep(std::uint32_t milliseconds) {
    const auto deadline = P::now() + std::chrono::milliseconds(milliseconds);
    detail::Mutex<P> mutex;
    typename P::Condition never_notified;
    for (const detail::Lock lock(mutex); lock.wait(never_notified, deadline);) {
    }
  }

  Observed<P>& seen_;
  const Scenario& scenario_;
  Judge& judge_;
  PoolHooks<P> hooks_{seen_};
  TaskRuns<P> runs_{seen_, sync};
  ClientThreads<P> clients_;
  bool may_destroy_ = false;
  bool has_strand_ = false;
  detail::Mutex<P> pool_mutex_;
};

}  // namespace lockstep::check
