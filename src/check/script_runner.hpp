// Performs a scenario's steps against the pool, as its clients and its tasks.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include "check/invoke_call.hpp"
#include "check/lone_calls.hpp"
#include "check/pool_hooks.hpp"
#include "check/script_positions.hpp"
#include "check/script_sync.hpp"

namespace lockstep::check {

template <TestPlatform P>
class ScriptRunner {
 public:
  using Pool = typename PoolHooks<P>::Pool;

  explicit ScriptRunner(PoolHooks<P>& hooks)
      : sync(hooks.scenario),
        positions(hooks.scenario),
        hooks_(hooks),
        scenario_(hooks.scenario),
        judge_(hooks.judge),
        lone_calls_(hooks, sync),
        wanted_(scenario_.tasks.size()) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Step& step : scenario_.script(i)) {
        if (step.refers_to_task() || step.verb == Verb::submit) wanted_[step.first] = true;
        may_destroy_ = may_destroy_ || step.verb == Verb::destroy;
      }
    }
  }

  ScriptSync<P> sync;
  ScriptPositions positions;
  /// The scenario's own reference. Each step holds another, so any thread may drop the last.
  std::shared_ptr<Pool> pool;

  void perform(std::size_t script, const std::stop_token& stop = {}) {
    const Steps& steps = scenario_.script(script);
    if (script < scenario_.clients.size()) client_threads_[script].set(static_cast<int>(P::self()));
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const Step& step = steps[index];
      positions.enter(script, index);
      if (P::tracing() && !step.is_task_setting()) P::note(scenario_.text(step));
      if (step.verb == Verb::throws) {
        positions.finish(script);
        throw Planned();
      }
      if (step.verb == Verb::end_thread) end_worker_thread(script);
      perform(step, stop);
      hooks_.left_pool_code();
    }
    positions.finish(script);
  }

  /// `drain` calls `shutdown_now`.
  template <class Drain>
  void shutdown_now(const Drain& drain) {
    judge_.stop_begun.set();
    P::fence();
    for (const Task& task : drain()) hooks_.refuse(task.tag(), taken_back);
    P::fence();
    judge_.shutdown_returned.set();
    judge_.stop_returned.set();
  }

  void cancel(std::size_t task, const BasicFuture<P, Result>& future, bool request_stop) {
    TaskRecord& record = judge_.tasks[task];
    if (request_stop) record.stop_allowed.set();
    P::fence();
    const bool cancelled = future.cancel(request_stop);
    P::fence();
    P::quietly([&] {
      if (!future.is_done() || (cancelled && !future.is_cancelled())) {
        P::fail({"futures-complete", "cancel has returned, yet the future does not say so"});
      }
    });
    if (!cancelled) return;
    if (request_stop) record.stop_due.set();
    record.excused.set();
    if (record.given_to_worker == 0 && record.turned_away == 0)
      hooks_.refuse(tag_of(task), taken_back);
  }

 private:
  static constexpr std::chrono::milliseconds patience{10};

  /// A task's callable. One with no steps takes no stop token, so that both kinds are checked.
  template <bool TakesToken>
  class Body {
   public:
    Body(ScriptRunner& runner, std::uint32_t task) : runner_(&runner), task_(task) {
      runner_->judge_.tasks[task_].created.set();
      if (Monitor* monitor = runner_->hooks_.monitor) monitor->task_created();
    }
    Body(Body&& other) noexcept
        : runner_(std::exchange(other.runner_, nullptr)), task_(other.task_) {
      other.moved_from_count_ = &runner_->hooks_.moved_from_tasks;
      other.moved_from_count_->add();
    }
    Body& operator=(Body&&) = delete;
    ~Body() {
      if (runner_ != nullptr) runner_->destroyed(task_);
      if (moved_from_count_ != nullptr) moved_from_count_->add(-1);
    }

    Result operator()()
      requires(!TakesToken)
    {
      return runner_->run(task_, {});
    }
    Result operator()(const std::stop_token& stop)
      requires TakesToken
    {
      return runner_->run(task_, stop);
    }

   private:
    ScriptRunner* runner_;
    std::uint32_t task_;
    RelaxedCounter* moved_from_count_ = nullptr;
  };

  static std::uint32_t tag_of(std::size_t task) { return static_cast<std::uint32_t>(task + 1); }

  void reached() const {
    if (hooks_.monitor != nullptr) hooks_.monitor->task_reached(P::self());
  }

  void destroyed(std::uint32_t task) {
    const NotInPool ours;
    TaskRecord& record = judge_.tasks[task];
    if (record.runs == 0) reached();
    if (record.runs == 0 && hooks_.failures_for_no_memory > 0) {
      hooks_.failures_for_no_memory.add(-1);
      hooks_.refuse(tag_of(task), failed);
    }
    record.destroyed.set();
  }

  /// Only where a worker called the task itself. Under caller-runs the step does nothing.
  void end_worker_thread(std::size_t script) {
    if (judge_.tasks[script - scenario_.clients.size()].given_to_worker == 0) return;
    positions.finish(script);
    judge_.worker_finishes();
    hooks_.threads_ended_by_tasks.add();
    P::end_thread();
  }

  Result run(std::uint32_t task, const std::stop_token& stop) {
    const NotInPool ours;
    TaskRecord& record = judge_.tasks[task];
    if (P::tracing()) P::note("run " + record.name);
    if (record.runs == 0) reached();
    judge_.task_runs(record);
    check_stop(record, stop);
    perform(scenario_.clients.size() + task, stop);
    check_stop(record, stop);
    record.returned.set();
    return task;
  }

  void check_stop(const TaskRecord& task, const std::stop_token& stop) const {
    if (!stop.stop_possible()) return;
    const bool due = judge_.stop_is_due(task);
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
      case Verb::cancel:
      case Verb::cancel_quietly:
        if (const auto future = sync.await_receipt(step.first).future; future.valid())
          use(future, step);
        break;
      case Verb::end_thread: break;
      case Verb::destroy: destroy(); break;
      default:
        if (!may_destroy_) {
          call(*pool, step);
        } else if (const auto held = hold_pool(/*last_time=*/false)) {
          call(*held, step);
        } else if (info(step.verb).operand == Operand::new_task) {
          sync.post(step.first, {});
        }
    }
  }

  void destroy() {
    std::shared_ptr<Pool> last = hold_pool(/*last_time=*/true);
    const bool must_wait =
        P::counts_switches && last.use_count() == 1 && is_client() && !is_in_task();
    last.reset();
    if (must_wait && (hooks_.workers != 0 || judge_.terminated_hooks == 0)) {
      P::fail({"terminates", "the destructor returned before the pool's threads had ended"});
    }
  }

  /// On real threads a worker may start before the last client does, so numbers do not tell.
  [[nodiscard]] bool is_client() const {
    return std::ranges::count(client_threads_, static_cast<int>(P::self()),
                              [](const RelaxedCounter& thread) -> int { return thread; }) != 0;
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

  void use(const BasicFuture<P, Result>& future, const Step& step) {
    if (step.verb == Verb::cancel || step.verb == Verb::cancel_quietly) {
      cancel(step.first, future, step.verb == Verb::cancel);
      return;
    }
    const Timeout timeout = step.verb == Verb::get ? Timeout::forever() : patience;
    const detail::Instant start = hooks_.quiet_now();
    TaskRecord& record = judge_.tasks[step.first];
    bool is_right = false;
    try {
      is_right = future.get(timeout) == step.first && record.returned != 0 &&
                 record.results_taken.add() == 1;
    } catch (const TimeoutError&) {
      hooks_.judge_timeout(start, timeout, "futures-complete");
      return;
    } catch (const TaskCancelled&) {
      P::note("get throws: cancelled");
      if (!future.is_cancelled())
        P::fail({"futures-complete", "get says that a future was cancelled, but it was not"});
      return;
    } catch (const std::future_error&) {
      // On real threads, the one who has the result may not have counted it yet.
      is_right = record.results_taken != 0 || !P::counts_switches;
    } catch (const std::exception&) {
      P::note("get throws");
      is_right = record.returned == 0;
    }
    if (!is_right)
      P::fail({"futures-complete", "get does not give what became of task " + record.name});
    if (record.destroyed == 0)
      P::fail({"futures-complete", "get returned before its task's captures were released"});
  }

  void call(Pool& target, const Step& step) {
    try {
      call_unguarded(target, step);
    } catch (const std::exception& error) {
      P::note("the call throws");
      judge_exception(step, error);
    }
  }

  /// Only a fault that was injected, or the scenario itself, may cause one.
  void judge_exception(const Step& step, const std::exception& error) const {
    if (dynamic_cast<const std::logic_error*>(&error) != nullptr) {
      const bool awaits =
          step.verb == Verb::await_termination || step.verb == Verb::await_termination_timed;
      if (!awaits || is_client())
        P::fail({"admission", std::string("a valid call was refused: ") + error.what()});
    } else if (P::faults() == 0 && hooks_.rejections == 0) {
      P::fail({"admission", std::string("a call threw for no reason: ") + error.what()});
    }
  }

  void call_unguarded(Pool& target, const Step& step) {
    switch (step.verb) {
      case Verb::execute:
      case Verb::submit: give(target, step); break;
      case Verb::remove:
        if (lone_calls_.remove(target, step.first)) hooks_.refuse(tag_of(step.first), taken_back);
        break;
      case Verb::shutdown:
        in_pool([&] { target.shutdown(); });
        P::fence();
        judge_.shutdown_returned.set();
        break;
      case Verb::shutdown_now:
        shutdown_now([&] { return in_pool([&] { return target.shutdown_now(); }); });
        break;
      case Verb::await_termination: await_termination(target, Timeout::forever()); break;
      case Verb::await_termination_timed: await_termination(target, patience); break;
      case Verb::set_core:
      case Verb::set_max:
      case Verb::set_keep_alive:
      case Verb::allow_core_timeout: lone_calls_.set(target, step); break;
      case Verb::prestart: lone_calls_.prestart(target); break;
      case Verb::purge: lone_calls_.purge(target); break;
      case Verb::counters: lone_calls_.counters(target); break;
      default: invoke(target, step);
    }
  }

  void await_termination(Pool& target, Timeout timeout) {
    const Counted waiting(judge_.awaiting_termination);
    const detail::Instant start = hooks_.quiet_now();
    if (target.await_termination(timeout)) {
      judge_.await_termination_succeeded();
    } else {
      hooks_.judge_timeout(start, timeout, "terminates");
    }
  }

  void give(Pool& target, const Step& step) {
    TaskRecord& record = judge_.tasks[step.first];
    judge_.call_begins(record);
    P::fence();
    typename ScriptSync<P>::Receipt receipt;
    const auto before = lone_calls_.read(target);
    try {
      receipt = scenario_.tasks[step.first].steps.empty() ? give<false>(target, step)
                                                          : give<true>(target, step);
      judge_.call_returned(record);
      lone_calls_.gave_task(target, before);
    } catch (const std::exception& error) {
      judge_exception(step, error);
      lone_calls_.kept_queue(target, before);
      const bool ran_here = scenario_.pool.rejection == Policy::caller_runs &&
                            record.turned_away != 0 && record.runs != 0;
      if (!ran_here) hooks_.refuse(tag_of(step.first), rejected);
    }
    if (wanted_[step.first]) sync.post(step.first, std::move(receipt));
  }

  template <bool TakesToken>
  typename ScriptSync<P>::Receipt give(Pool& target, const Step& step) {
    const TaskOptions options{scenario_.tasks[step.first].priority(), tag_of(step.first)};
    Body<TakesToken> body(*this, step.first);
    if (hooks_.monitor != nullptr) hooks_.monitor->execute_begins(P::self());
    const kernel::AllocationsMayFail in_pool(true);
    if (step.verb == Verb::execute) return {target.execute(std::move(body), options), {}};
    auto future = target.submit(std::move(body), options);
    return {future.handle(), future};
  }

  void invoke(Pool& target, const Step& step) {
    std::vector<Body<true>> bodies;
    for (const std::uint32_t task : step.started()) {
      // The call may cancel either of them, and keeps their futures to itself.
      judge_.tasks[task].excused.set();
      judge_.tasks[task].stop_allowed.set();
      bodies.emplace_back(*this, task);
    }
    const bool timed = step.verb == Verb::invoke_all_timed || step.verb == Verb::invoke_any_timed;
    const Timeout timeout = timed ? patience : Timeout::forever();
    const InvokeCall<P> call(hooks_, step, timeout);
    if (step.verb == Verb::invoke_any || step.verb == Verb::invoke_any_timed) {
      call.any(
          [&] { return in_pool([&] { return target.invoke_any(std::move(bodies), timeout); }); });
    } else {
      call.all(
          [&] { return in_pool([&] { return target.invoke_all(std::move(bodies), timeout); }); });
    }
  }

  PoolHooks<P>& hooks_;
  const Scenario& scenario_;
  Judge& judge_;
  LoneCalls<P> lone_calls_;
  std::vector<bool> wanted_;  ///< Whether anyone needs the task's receipt.
  std::array<RelaxedCounter, limit::clients> client_threads_;
  bool may_destroy_ = false;
  detail::Mutex<P> pool_mutex_;
};

}  // namespace lockstep::check
