// The steps that wait for one task's future, or cancel it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <stdexcept>
#include <stop_token>
#include <vector>

#include "check/run/pool_hooks.hpp"
#include "check/parts/script_sync.hpp"
#include "check/parts/task_body.hpp"

namespace lockstep::check {

template <TestPlatform P>
class FutureSteps {
 public:
  FutureSteps(PoolHooks<P>& hooks, ScriptSync<P>& sync)
      : hooks_(hooks),
        scenario_(hooks.scenario),
        judge_(hooks.judge),
        sync_(sync),
        shared_(scenario_.tasks.size()) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Step& step : scenario_.script(i)) {
        if (!names_two_tasks(step.verb) && step.verb != Verb::with_timeout) continue;
        for (const std::uint32_t task : step.referred()) shared_[task] = true;
      }
    }
  }

  /// Ends each `await_end`, which cancelling does not: two tasks may await each other's end.
  std::stop_source last_resort;

  void cancel(std::size_t task, detail::Record<P>& future, bool request_stop) {
    TaskRecord& record = judge_.tasks[task];
    if (request_stop) record.stop_allowed.set();
    P::fence();
    const bool cancelled = [&] {
      detail::Due<P> due;
      return future.cancel(request_stop ? detail::Stop::task : detail::Stop::nothing, due);
    }();
    P::fence();
    P::quietly([&] {
      if (!future.is_done() || (cancelled && !future.is_cancelled())) {
        P::fail({"futures-complete", "cancel has returned, yet the future does not say so"});
      }
    });
    if (!cancelled) return;
    if (request_stop) record.stop_due.set();
    record.excused.set();
    record.cancelled.set();
    hooks_.judge_next_run(task);
    if (record.given_to_worker == 0 && record.turned_away == 0 && record.can_be_cancelled())
      hooks_.refuse(tag_of(task), taken_back);
  }

  void await_end(std::uint32_t task) {
    const auto receipt = sync_.await_receipt(task);
    if (!receipt.state()) return;
    const std::stop_token stop = last_resort.get_token();
    bool ended = false;
    try {
      ended = receipt.future.valid() ? receipt.future.await_end(stop)
                                     : receipt.periodic.await_end(stop);
    } catch (const std::logic_error&) {
      const TaskRecord& own = judge_.tasks[task];
      expect<P>(own.running != 0 && own.running_thread == static_cast<int>(P::self()),
                "waits-for-all", "await_end was refused outside its own task");
      return;
    }
    if (ended ? judge_.tasks[task].destroyed == 0 : !stop.stop_requested())
      P::fail({"waits-for-all", "await_end returned before its task had ended"});
  }

  void get(const BasicFuture<P, Result>& future, const Step& step, const std::stop_token& stop) {
    const Timeout timeout = step.verb == Verb::get_timed ? patience : Timeout::forever();
    const detail::Instant start = hooks_.quiet_now();
    TaskRecord& record = judge_.tasks[step.first];
    bool is_right = false;
    try {
      const Result value =
          future.get({timeout, step.verb == Verb::get_or_stop ? stop : std::stop_token()});
      const bool was_passed_on = record.start.verb == Verb::recover && record.runs == 0;
      is_right = (value == step.first) != was_passed_on && judge_.tasks[value].returned != 0 &&
                 (record.results_taken.add() == 1 || shared_[step.first]);
    } catch (const WaitStopped&) {
      P::note("get throws: stopped");
      if (!stop.stop_requested())
        P::fail({"interrupts", "a wait was stopped, and nobody had asked"});
      return;
    } catch (const TimeoutError&) {
      hooks_.judge_timeout(start, timeout, "futures-complete");
      return;
    } catch (const TaskCancelled&) {
      P::note("get throws: cancelled");
      if (!future.is_cancelled() && !comes_from_coroutine(step.first))
        P::fail({"futures-complete", "get says that a future was cancelled, but it was not"});
      return;
    } catch (const std::future_error&) {
      // On real threads, the one who has the result may not have counted it yet.
      is_right = record.results_taken != 0 || !P::counts_switches ||
                 (is_continuation(record.start.verb) && record.runs == 0);
    } catch (const std::exception&) {
      P::note("get throws");
      is_right = record.returned == 0;
    }
    if (!is_right)
      P::fail({"futures-complete", "get does not give what became of task " + record.name});
    if (record.destroyed == 0)
      P::fail({"futures-complete", "get returned before its task's captures were released"});
  }

 private:
  /// A coroutine that the pool drops ends by throwing `TaskCancelled`. That is an error like any
  /// other, and its continuations inherit it.
  [[nodiscard]] bool comes_from_coroutine(std::uint32_t task) const {
    // Bounded, because a scenario may chain tasks in a circle.
    for (std::size_t links = 0; links < scenario_.tasks.size(); ++links) {
      const Step& start = judge_.tasks[task].start;
      if (is_coroutine(start.verb) || !is_continuation(start.verb)) return is_coroutine(start.verb);
      task = start.first;
    }
    return false;
  }

  PoolHooks<P>& hooks_;
  const Scenario& scenario_;
  Judge& judge_;
  ScriptSync<P>& sync_;
  std::vector<bool> shared_;  ///< Whether a step may share its value, so that `get` copies it.
};

}  // namespace lockstep::check
