// The steps that call the pool. Each is performed here, or passed to the class for its kind.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "check/parts/client_threads.hpp"
#include "check/judge/group_calls.hpp"
#include "check/judge/invoke_call.hpp"
#include "check/judge/lone_calls.hpp"
#include "check/run/pool_hooks.hpp"
#include "check/parts/script_sync.hpp"
#include "check/run/service_actions.hpp"
#include "check/judge/strand_calls.hpp"

namespace lockstep::check {

template <TestPlatform P>
class PoolSteps {
 public:
  using Pool = typename PoolHooks<P>::Pool;

  PoolSteps(PoolHooks<P>& hooks, ScriptSync<P>& sync, TaskScripts& scripts,
            const ClientThreads<P>& clients)
      : service(hooks, sync, scripts),
        groups(hooks, scripts),
        strands(hooks, scripts),
        hooks_(hooks),
        scenario_(hooks.scenario),
        judge_(hooks.judge),
        sync_(sync),
        scripts_(scripts),
        clients_(clients),
        lone_calls_(hooks, sync),
        wanted_(scenario_.tasks.size()) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Step& step : scenario_.script(i)) {
        if (gives_future(step.verb)) wanted_[step.started()[0]] = true;
        for (const std::uint32_t task : step.referred()) wanted_[task] = true;
      }
    }
  }

  ServiceSteps<P> service;
  GroupSteps<P> groups;
  StrandSteps<P> strands;

  void call(Pool& target, const Step& step, const std::stop_token& stop) {
    try {
      call_unguarded(target, step, stop);
    } catch (const std::exception& error) {
      P::note("the call throws");
      judge_exception(step, error);
    }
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

 private:
  /// Only a fault that was injected, or the scenario itself, may cause one.
  void judge_exception(const Step& step, const std::exception& error) const {
    if (dynamic_cast<const std::logic_error*>(&error) != nullptr) {
      const bool awaits = step.verb == Verb::wait_idle || step.verb == Verb::await_termination ||
                          step.verb == Verb::await_termination_timed;
      if (!awaits || clients_.has_this_thread())
        P::fail({"admission", std::string("a valid call was refused: ") + error.what()});
    } else if (P::faults() == 0 && hooks_.rejections == 0 && !was_refused_at_shutdown(step)) {
      P::fail({"admission", std::string("a call threw for no reason: ") + error.what()});
    }
  }

  /// These steps throw after a shutdown, with no call of the rejection handler.
  [[nodiscard]] bool was_refused_at_shutdown(const Step& step) const {
    if (step.verb != Verb::strand && step.verb != Verb::execute_when_room) return false;
    bool is_running = true;
    P::quietly([&] { is_running = hooks_.core->control.load().is_running(); });
    return !is_running;
  }

  void call_unguarded(Pool& target, const Step& step, const std::stop_token& stop) {
    switch (step.verb) {
      case Verb::execute:
      case Verb::try_execute:
      case Verb::submit: give(target, step); break;
      case Verb::schedule:
      case Verb::fixed_rate:
      case Verb::fixed_delay: schedule(target, step); break;
      case Verb::with_timeout: service.wait_with_timeout(target, step.first); break;
      case Verb::execute_when_room: execute_when_room(target, step); break;
      case Verb::strand: give_to_strand(step); break;
      case Verb::then:
      case Verb::and_then:
      case Verb::recover:
      case Verb::await_future:
      case Verb::resume_on: continue_with(target, step); break;
      case Verb::group:
      case Verb::group_nested:
      case Verb::group_cancelled:
      case Verb::group_until_error:
      case Verb::group_timed:
      case Verb::group_or_stop: groups.run_group(target, step, stop); break;
      case Verb::execute_all: service.execute_all(target, step); break;
      case Verb::parallel_for: groups.run_in_parallel(target, step); break;
      case Verb::wait_idle: service.wait_idle(target); break;
      case Verb::remove:
        if (lone_calls_.remove(target, step.first)) hooks_.refuse(tag_of(step.first), taken_back);
        break;
      case Verb::shutdown:
        shutdown(target);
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
      case Verb::set_sizes:
      case Verb::set_keep_alive:
      case Verb::allow_core_timeout: lone_calls_.set(target, step); break;
      case Verb::prestart: lone_calls_.prestart(target); break;
      case Verb::purge: lone_calls_.purge(target); break;
      case Verb::counters: lone_calls_.counters(target); break;
      default: invoke(target, step);
    }
  }

  void shutdown(Pool& target) {
    if (scenario_.pool.scheduled) {
      hooks_.timers.shutdown_begins(hooks_.quiet_now(), /*destroys=*/false);
      in_pool([&] { static_cast<PoolHooks<P>::ScheduledPool&>(target).shutdown(); });
    } else {
      in_pool([&] { target.shutdown(); });
    }
  }

  void schedule(Pool& target, const Step& step) {
    TaskRecord& record = judge_.tasks[step.first];
    judge_.call_begins(record);
    P::fence();
    typename ScriptSync<P>::Receipt receipt;
    try {
      receipt = service.schedule(target, step);
      judge_.call_returned(record);
    } catch (const std::exception& error) {
      judge_exception(step, error);
      hooks_.refuse(tag_of(step.first), rejected);
    }
    sync_.post(step.first, std::move(receipt));
  }

  void continue_with(Pool& target, const Step& step) {
    typename ScriptSync<P>::Receipt receipt;
    try {
      receipt = service.continue_with(target, step);
    } catch (const std::exception& error) {
      judge_exception(step, error);
    }
    sync_.post(step.started()[0], std::move(receipt));
  }

  void give_to_strand(const Step& step) {
    typename ScriptSync<P>::Receipt receipt;
    try {
      receipt.future = strands.submit(step.first);
    } catch (const std::exception& error) {
      judge_exception(step, error);
      hooks_.refuse(tag_of(step.first), rejected);
    }
    sync_.post(step.first, std::move(receipt));
  }

  void execute_when_room(Pool& target, const Step& step) {
    try {
      service.execute_when_room(target, step.first);
    } catch (const std::exception& error) {
      judge_exception(step, error);
      hooks_.refuse(tag_of(step.first), rejected);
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
    if (wanted_[step.first]) sync_.post(step.first, std::move(receipt));
  }

  template <bool TakesToken>
  typename ScriptSync<P>::Receipt give(Pool& target, const Step& step) {
    const TaskOptions options{scenario_.tasks[step.first].priority(), tag_of(step.first)};
    TaskBody<TakesToken> body(scripts_, step.first);
    if (hooks_.monitor != nullptr) hooks_.monitor->execute_begins(P::self());
    const kernel::AllocationsMayFail in_pool(true);
    if (step.verb == Verb::execute) return {target.execute(std::move(body), options), {}};
    if (step.verb == Verb::try_execute) {
      const auto handle = target.try_execute(Task(std::move(body), options));
      if (!handle) turn_away(step.first);
      return {handle.value_or(TaskHandle()), {}};
    }
    auto future = target.submit(std::move(body), options);
    return {future.handle(), future};
  }

  void turn_away(std::uint32_t task) {
    const NotInPool ours;
    if (hooks_.monitor != nullptr) hooks_.monitor->task_rejected(P::self());
    judge_.tasks[task].turned_away.set();
    hooks_.refuse(tag_of(task), rejected);
  }

  void invoke(Pool& target, const Step& step) {
    std::vector<TaskBody<true>> bodies;
    for (const std::uint32_t task : step.started()) {
      // The call may cancel either of them, and keeps their futures to itself.
      judge_.tasks[task].excused.set();
      judge_.tasks[task].stop_allowed.set();
      bodies.emplace_back(scripts_, task);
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
  ScriptSync<P>& sync_;
  TaskScripts& scripts_;
  const ClientThreads<P>& clients_;
  LoneCalls<P> lone_calls_;
  std::vector<bool> wanted_;  ///< Whether anyone needs the task's receipt.
};

}  // namespace lockstep::check
