// Performs a scenario's steps against the pool, as its clients and its tasks.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <utility>

#include "check/parts/client_threads.hpp"
#include "check/judge/future_calls.hpp"
#include "check/run/pool_hooks.hpp"
#include "check/run/pool_actions.hpp"
#include "check/parts/script_positions.hpp"
#include "check/parts/script_sync.hpp"

namespace lockstep::check {

template <TestPlatform P>
class ScriptRunner final : TaskScripts {
 public:
  using Pool = typename PoolHooks<P>::Pool;

  explicit ScriptRunner(PoolHooks<P>& hooks)
      : sync(hooks.scenario),
        positions(hooks.scenario),
        future_steps(hooks, sync),
        pool_steps(hooks, sync, *this, clients_),
        hooks_(hooks),
        scenario_(hooks.scenario),
        judge_(hooks.judge) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Step& step : scenario_.script(i)) {
        has_strand_ = has_strand_ || step.verb == Verb::strand;
        may_destroy_ = may_destroy_ || step.verb == Verb::destroy;
      }
    }
  }

  ScriptSync<P> sync;
  ScriptPositions positions;
  FutureSteps<P> future_steps;
  PoolSteps<P> pool_steps;
  /// The scenario's own reference. Each step holds another, so any thread may drop the last.
  std::shared_ptr<Pool> pool;

  void make_pool() {
    pool = hooks_.make_pool();
    if (has_strand_) pool_steps.strands.make_strand(*pool);
  }

  void perform(std::size_t script, const std::stop_token& stop = {}) {
    const Steps& steps = scenario_.script(script);
    if (script < scenario_.clients.size()) clients_.add_this_thread(script);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const Step& step = steps[index];
      positions.enter(script, index);
      if (P::tracing() && !step.is_task_setting()) P::note(scenario_.text(step));
      if (step.verb == Verb::throws) {
        positions.finish(script);
        throw Planned();
      }
      if (step.verb == Verb::end_thread) end_worker_thread(script);
      const TaskContext<P> context(context_of(step));
      perform(step, stop);
      hooks_.left_pool_code();
    }
    positions.finish(script);
  }

 private:
  static std::uint32_t context_of(const Step& step) {
    return step.started().empty() ? 0 : tag_of(step.started()[0]);
  }

  void created(std::uint32_t task) override { judge_.tasks[task].created.set(); }
  RelaxedCounter& moved_from_tasks() override { return hooks_.moved_from_tasks; }

  void destroyed(std::uint32_t task) override {
    const NotInPool ours;
    TaskRecord& record = judge_.tasks[task];
    if (record.running != 0)
      P::fail({"futures-complete", "task " + record.name + " was destroyed while it ran"});
    if (record.start.verb == Verb::schedule && hooks_.timers.may_drop_delayed())
      record.excused.set();
    record.destroyed.set();
  }

  /// Only where a worker called the task itself. Otherwise the step does nothing.
  void end_worker_thread(std::size_t script) {
    const TaskRecord& task = judge_.tasks[script - scenario_.clients.size()];
    if (task.given_to_worker == 0 || is_coroutine(task.start.verb) || is_group(task.start.verb))
      return;
    positions.finish(script);
    judge_.worker_finishes();
    hooks_.threads_ended_by_tasks.add();
    P::end_thread();
  }

  Result run(std::uint32_t task, const std::stop_token& stop) override {
    const NotInPool ours;
    TaskRecord& record = judge_.tasks[task];
    if (P::tracing()) P::note("run " + record.name);
    const Counted running(record.running);
    record.running_thread.set(static_cast<int>(P::self()));
    if (is_continuation(record.start.verb)) pool_steps.service.continuation_runs(record);
    if (is_group(record.start.verb))
      pool_steps.groups.subtask_runs(record, clients_.has_this_thread());
    if (record.start.verb == Verb::strand) pool_steps.strands.task_runs(task);
    if (scenario_.pool.decorated && TaskContext<P>::current() != context_of(record.start))
      P::fail({"in-sequence", "task " + record.name + " runs in another step's context"});
    if (is_timer(record.start.verb)) {
      if (record.running > 1) P::fail({"on-time", "two runs of task " + record.name + " overlap"});
      if (const auto breach =
              hooks_.timers.run_begins(task, hooks_.quiet_now(), P::clock_is_ordered()))
        P::fail(*breach);
    }
    if (is_periodic(record.start.verb)) {
      run_periodic(task, stop);
    } else {
      run_steps(task, stop);
    }
    return task;
  }

  /// Only its first run performs its steps.
  void run_periodic(std::uint32_t task, const std::stop_token& stop) {
    try {
      if (hooks_.timers.runs(task) == 1) run_steps(task, stop);
      if (hooks_.timers.runs(task) >= TimerJudge::last_run) throw Planned();
    } catch (const Planned&) {
      hooks_.errors_to_report.add();
      throw;
    }
    hooks_.timers.run_ends(task, hooks_.quiet_now());
  }

  void run_steps(std::uint32_t task, const std::stop_token& stop) {
    TaskRecord& record = judge_.tasks[task];
    judge_.task_runs(record);
    check_stop(record, stop);
    perform(scenario_.clients.size() + task, stop);
    check_stop(record, stop);
    record.queued_at_return.set(hooks_.some_queued_task());
    record.returned.set();
  }

  void check_stop(const TaskRecord& task, const std::stop_token& stop) const {
    if (!stop.stop_possible()) return;
    // Such a token is set from another, by a `shutdown_now` that a second one may overtake.
    const bool is_relayed = is_limited_group(task.start.verb);
    const bool due = judge_.stop_is_due(task) && !is_relayed;
    P::fence();
    const bool seen = P::stop_requested(stop);
    P::fence();
    judge_.stop_was_read(task, due, seen);
  }

  void perform(const Step& step, const std::stop_token& stop) {
    if (step.is_task_setting()) return;
    switch (step.verb) {
      case Verb::sleep: sleep(step.first); break;
      case Verb::wait: sync.wait(step.first); break;
      case Verb::open: sync.open(step.first); break;
      case Verb::wait_for_stop: sync.wait_for_stop(stop); break;
      case Verb::get:
      case Verb::get_timed:
      case Verb::get_or_stop:
        if (const auto future = sync.await_receipt(step.first).future; future.valid())
          future_steps.get(future, step, stop);
        break;
      case Verb::cancel:
      case Verb::cancel_quietly:
        if (const auto future = sync.await_receipt(step.first).state())
          future_steps.cancel(step.first, *future, step.verb == Verb::cancel);
        break;
      case Verb::await_end: future_steps.await_end(step.first); break;
      case Verb::completion_queue:
      case Verb::when_all:
      case Verb::when_all_succeed:
      case Verb::when_any: pool_steps.service.wait_for_two(step); break;
      case Verb::end_thread: break;
      case Verb::destroy: destroy(); break;
      default:
        if (!may_destroy_) {
          pool_steps.call(*pool, step, stop);
        } else if (const auto held = hold_pool(/*last_time=*/false)) {
          pool_steps.call(*held, step, stop);
        } else if (const auto started = step.started(); started.size() == 1) {
          sync.post(started[0], {});
        }
    }
  }

  void destroy() {
    std::shared_ptr<Pool> last = hold_pool(/*last_time=*/true);
    const bool must_wait =
        P::counts_switches && last.use_count() == 1 && clients_.has_this_thread() && !is_in_task();
    last.reset();
    if (must_wait && (hooks_.workers != 0 || judge_.terminated_hooks == 0)) {
      P::fail({"terminates", "the destructor returned before the pool's threads had ended"});
    }
  }

  /// Of a client's thread, which may be running a task under caller-runs.
  [[nodiscard]] bool is_in_task() const {
    return positions.current_step(P::self() - 1)->verb != Verb::destroy;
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

  PoolHooks<P>& hooks_;
  const Scenario& scenario_;
  Judge& judge_;
  ClientThreads<P> clients_;
  bool may_destroy_ = false;
  bool has_strand_ = false;
  detail::Mutex<P> pool_mutex_;
};

}  // namespace lockstep::check
