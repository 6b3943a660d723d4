// The actions that call the pool. Each is performed here, or passed to the class for its kind.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <utility>
#include <vector>

#include "check/judge/future_calls.hpp"
#include "check/judge/group_calls.hpp"
#include "check/judge/invoke_call.hpp"
#include "check/judge/lone_calls.hpp"
#include "check/judge/pool_calls.hpp"
#include "check/judge/strand_calls.hpp"
#include "check/parts/script_sync.hpp"
#include "check/run/service_actions.hpp"

namespace lockstep::check {

template <TestPlatform P>
class PoolActions {
  using Pool = Observed<P>::Pool;
  using Receipt = ScriptSync<P>::Receipt;

 public:
  PoolActions(Observed<P>& seen, ScriptSync<P>& sync, TaskScripts& scripts,
              const ClientThreads<P>& clients)
      : calls(seen, scripts, clients),
        futures(seen, sync),
        groups(seen, scripts),
        strands(seen, scripts),
        seen_(seen),
        scenario_(seen.scenario),
        judge_(seen.judge),
        sync_(sync),
        scripts_(scripts),
        services_(seen, sync, scripts),
        lone_calls_(seen, sync),
        wanted_(scenario_.tasks.size()) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Action& action : scenario_.script(i)) {
        if (gives_future(action.verb)) wanted_[action.started()[0]] = true;
        for (const std::uint32_t task : action.referred()) wanted_[task] = true;
      }
    }
  }

  PoolCalls<P> calls;
  FutureCalls<P> futures;
  GroupCalls<P> groups;
  StrandCalls<P> strands;

  void call(Pool& target, const Action& action, const std::stop_token& stop) {
    try {
      call_unguarded(target, action, stop);
    } catch (const std::exception& error) {
      P::note("the call throws");
      calls.judge_exception(action, error);
    }
  }

  /// `drain` calls `shutdown_now`.
  template <class Drain>
  void shutdown_now(const Drain& drain) {
    judge_.stop_begun.set();
    P::fence();
    for (const Task& task : drain()) seen_.refuse(task.tag(), taken_back);
    P::fence();
    judge_.shutdown_returned.set();
    judge_.stop_returned.set();
  }

 private:
  void call_unguarded(Pool& target, const Action& action, const std::stop_token& stop) {
    switch (action.verb) {
      case Verb::execute:
      case Verb::try_execute:
      case Verb::submit: give(target, action); break;
      case Verb::schedule:
      case Verb::fixed_rate:
      case Verb::fixed_delay:
        return post_receipt(action, [&] { return services_.schedule(target, action); });
      case Verb::with_timeout: futures.wait_with_timeout(target, action.first); break;
      case Verb::execute_when_room:
        return post_receipt(action,
                            [&] { return services_.execute_when_room(target, action.first); });
      case Verb::strand:
        return post_receipt(action, [&] { return Receipt{{}, strands.submit(action.first)}; });
      case Verb::then:
      case Verb::and_then:
      case Verb::recover:
      case Verb::await_future:
      case Verb::resume_on:
        return post_receipt(action, [&] { return services_.continue_with(target, action); });
      case Verb::group:
      case Verb::group_nested:
      case Verb::group_cancelled:
      case Verb::group_until_error:
      case Verb::group_timed:
      case Verb::group_or_stop: groups.run_group(target, action, stop); break;
      case Verb::execute_all: calls.execute_all(target, action); break;
      case Verb::parallel_for: groups.run_in_parallel(target, action); break;
      case Verb::wait_idle: calls.wait_idle(target); break;
      case Verb::remove:
        if (lone_calls_.remove(target, action.first))
          seen_.refuse(tag_of(action.first), taken_back);
        break;
      case Verb::shutdown:
        shutdown(target);
        P::fence();
        judge_.shutdown_returned.set();
        break;
      case Verb::shutdown_now:
        shutdown_now([&] { return in_pool([&] { return target.shutdown_now(); }); });
        break;
      case Verb::await_termination: calls.await_termination(target, Timeout::forever()); break;
      case Verb::await_termination_timed: calls.await_termination(target, patience); break;
      case Verb::set_core:
      case Verb::set_max:
      case Verb::set_sizes:
      case Verb::set_keep_alive:
      case Verb::allow_core_timeout: lone_calls_.set(target, action); break;
      case Verb::prestart: lone_calls_.prestart(target); break;
      case Verb::purge: lone_calls_.purge(target); break;
      case Verb::counters: lone_calls_.counters(target); break;
      default: invoke(target, action);
    }
  }

  void shutdown(Pool& target) {
    if (scenario_.pool.scheduled) {
      seen_.timers.shutdown_begins(seen_.quiet_now(), /*destroys=*/false);
      in_pool([&] { static_cast<Observed<P>::ScheduledPool&>(target).shutdown(); });
    } else {
      in_pool([&] { target.shutdown(); });
    }
  }

  /// `call` gives the pool the action's task, and returns the receipt.
  template <class Call>
  void post_receipt(const Action& action, const Call& call) {
    Receipt receipt;
    try {
      receipt = call();
    } catch (const std::exception& error) {
      calls.judge_exception(action, error);
      if (!is_continuation(action.verb)) seen_.refuse(tag_of(action.first), rejected);
    }
    if (action.verb != Verb::execute_when_room) sync_.post(action.started()[0], std::move(receipt));
  }

  void give(Pool& target, const Action& action) {
    TaskRecord& record = judge_.tasks[action.first];
    judge_.call_begins(record);
    P::fence();
    Receipt receipt;
    const auto before = lone_calls_.read(target);
    try {
      receipt = scenario_.tasks[action.first].actions.empty() ? give<false>(target, action)
                                                              : give<true>(target, action);
      judge_.call_returned(record);
      lone_calls_.gave_task(target, before);
    } catch (const std::exception& error) {
      calls.judge_exception(action, error);
      lone_calls_.kept_queue(target, before);
      const bool ran_here = scenario_.pool.rejection == Policy::caller_runs &&
                            record.turned_away != 0 && record.runs != 0;
      if (!ran_here) seen_.refuse(tag_of(action.first), rejected);
    }
    if (wanted_[action.first]) sync_.post(action.first, std::move(receipt));
  }

  template <bool TakesToken>
  Receipt give(Pool& target, const Action& action) {
    const TaskOptions options{scenario_.tasks[action.first].priority(), tag_of(action.first)};
    TaskBody<TakesToken> body(scripts_, action.first);
    if (seen_.monitor != nullptr) seen_.monitor->execute_begins(P::self());
    const kernel::AllocationsMayFail in_pool(true);
    if (action.verb == Verb::execute) return {target.execute(std::move(body), options), {}};
    if (action.verb == Verb::try_execute) {
      const auto handle = target.try_execute(Task(std::move(body), options));
      if (!handle) turn_away(action.first);
      return {handle.value_or(TaskHandle()), {}};
    }
    auto future = target.submit(std::move(body), options);
    return {future.handle(), future};
  }

  void turn_away(std::uint32_t task) {
    const NotInPool ours;
    if (seen_.monitor != nullptr) seen_.monitor->task_rejected(P::self());
    judge_.tasks[task].turned_away.set();
    seen_.refuse(tag_of(task), rejected);
  }

  void invoke(Pool& target, const Action& action) {
    std::vector<TaskBody<true>> bodies;
    for (const std::uint32_t task : action.started()) {
      // The call may cancel either of them, and keeps their futures to itself.
      judge_.tasks[task].excused.set();
      judge_.tasks[task].stop_allowed.set();
      bodies.emplace_back(scripts_, task);
    }
    const bool timed =
        action.verb == Verb::invoke_all_timed || action.verb == Verb::invoke_any_timed;
    const Timeout timeout = timed ? patience : Timeout::forever();
    const InvokeCall<P> call(seen_, action, timeout);
    if (action.verb == Verb::invoke_any || action.verb == Verb::invoke_any_timed) {
      call.any(
          [&] { return in_pool([&] { return target.invoke_any(std::move(bodies), timeout); }); });
    } else {
      call.all(
          [&] { return in_pool([&] { return target.invoke_all(std::move(bodies), timeout); }); });
    }
  }

  Observed<P>& seen_;
  const Scenario& scenario_;
  Judge& judge_;
  ScriptSync<P>& sync_;
  TaskScripts& scripts_;
  ServiceActions<P> services_;
  LoneCalls<P> lone_calls_;
  std::vector<bool> wanted_;  ///< Whether anyone needs the task's receipt.
};

}  // namespace lockstep::check
