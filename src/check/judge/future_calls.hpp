// Makes and judges the calls that wait for futures, or cancel one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <stdexcept>
#include <stop_token>
#include <vector>

#include "check/judge/observed.hpp"
#include "check/parts/script_sync.hpp"
#include "check/parts/task_body.hpp"
#include "lockstep/compose.hpp"

namespace lockstep::check {

template <TestPlatform P>
class FutureCalls {
  using Pool = Observed<P>::Pool;
  using Future = BasicFuture<P, Result>;

 public:
  FutureCalls(Observed<P>& seen, ScriptSync<P>& sync)
      : seen_(seen),
        scenario_(seen.scenario),
        judge_(seen.judge),
        sync_(sync),
        shared_(scenario_.tasks.size()) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Action& action : scenario_.script(i)) {
        if (!names_two_tasks(action.verb) && action.verb != Verb::with_timeout) continue;
        for (const std::uint32_t task : action.referred()) shared_[task] = true;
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
    seen_.judge_next_run(task);
    if (record.given_to_worker == 0 && record.turned_away == 0 && record.can_be_cancelled())
      seen_.refuse(tag_of(task), taken_back);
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

  void get(const BasicFuture<P, Result>& future, const Action& action,
           const std::stop_token& stop) {
    const Timeout timeout = action.verb == Verb::get_timed ? patience : Timeout::forever();
    const detail::Instant start = seen_.quiet_now();
    TaskRecord& record = judge_.tasks[action.first];
    bool is_right = false;
    try {
      const Result value =
          future.get({timeout, action.verb == Verb::get_or_stop ? stop : std::stop_token()});
      const bool was_passed_on = record.start.verb == Verb::recover && record.runs == 0;
      is_right = (value == action.first) != was_passed_on && judge_.tasks[value].returned != 0 &&
                 (record.results_taken.add() == 1 || shared_[action.first]);
    } catch (const WaitStopped&) {
      P::note("get throws: stopped");
      if (!stop.stop_requested())
        P::fail({"interrupts", "a wait was stopped, and nobody had asked"});
      return;
    } catch (const TimeoutError&) {
      seen_.judge_timeout(start, timeout, "futures-complete");
      return;
    } catch (const TaskCancelled&) {
      P::note("get throws: cancelled");
      if (!future.is_cancelled() && !comes_from_coroutine(action.first))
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

  /// Each action whose operand is `two_futures`.
  void wait_for_two(const Action& action) {
    const std::vector futures{sync_.await_receipt(action.first).future,
                              sync_.await_receipt(action.second).future};
    if (!futures[0].valid() || !futures[1].valid()) return;
    if (action.verb == Verb::completion_queue) {
      take_as_they_come(futures);
    } else if (action.verb == Verb::when_any) {
      const auto any = when_any(futures);
      const std::size_t first = any.get();
      sync_.no_longer_needs(detail::FutureAccess::record(any));
      expect<P>(futures.at(first).is_done(), "in-sequence",
                "when_any named a future that is not done");
    } else if (action.verb == Verb::when_all_succeed) {
      const auto all = when_all_succeed(futures);
      const bool threw = detail::attempt([&] { all.get(); }) != nullptr;
      const bool any_failed = std::ranges::any_of(futures, [](const Future& future) {
        return has_failed(detail::FutureAccess::record(future));
      });
      // A value that another action has moved out makes it throw too.
      const bool are_done = futures[0].is_done() && futures[1].is_done();
      expect<P>(any_failed ? threw : are_done, "in-sequence",
                "when_all_succeed was done too soon, or lost an error");
    } else {
      when_all(futures).wait();
      expect<P>(futures[0].is_done() && futures[1].is_done(), "in-sequence",
                "when_all was done too soon");
    }
  }

  /// Another queue is given the same futures, and destroyed while they may be pending.
  void take_as_they_come(const std::vector<Future>& futures) {
    BasicCompletionQueue<P, Result> queue;
    for (const Future& future : futures) {
      queue.add(future);
      BasicCompletionQueue<P, Result>().add(future);
    }
    std::vector<const void*> taken;
    while (const auto future = queue.take()) {
      expect<P>(future->is_done(), "in-sequence", "a completion queue gave a pending future");
      taken.push_back(&detail::FutureAccess::record(*future));
    }
    const auto address = [](const Future& future) -> const void* {
      return &detail::FutureAccess::record(future);
    };
    expect<P>(std::ranges::is_permutation(taken, futures, {}, {}, address), "in-sequence",
              "a completion queue did not give each future once");
  }

  void wait_with_timeout(Pool& target, std::uint32_t task) {
    const Future work = sync_.await_receipt(task).future;
    if (!work.valid()) return;
    TaskRecord& record = judge_.tasks[task];
    const std::vector<std::uint32_t> chain = judge_.chain_behind(task);
    for (const std::uint32_t each : chain) {
      judge_.tasks[each].excused.set();
      judge_.tasks[each].stop_allowed.set();
    }
    const Counted under_way(seen_.timeouts_under_way);
    const detail::Instant start = seen_.quiet_now();
    auto& pool = static_cast<Observed<P>::ScheduledPool&>(target);
    const Future limited = in_pool([&] { return pool.with_timeout(work, patience); });
    const Counted waiting(record.waiters);
    bool is_right = false;
    try {
      const Result value = limited.get();
      const bool was_passed_on = record.start.verb == Verb::recover && record.runs == 0;
      is_right = (value == task) != was_passed_on && judge_.tasks[value].returned != 0;
    } catch (const TimeoutError&) {
      is_right = work.is_cancelled() && seen_.quiet_now() - start >= patience;
      judge_stopped_chain(chain);
    } catch (const std::future_error&) {
      is_right = work.is_done();  // Another action has moved the value out.
    } catch (const RejectedExecution&) {
      P::quietly([&] {
        is_right = work.is_done() || !seen_.core->control.load().is_running() || P::faults() != 0;
      });
    } catch (const std::exception&) {
      is_right = has_failed(detail::FutureAccess::record(work)) || P::faults() != 0;
    }
    expect<P>(is_right, "in-sequence", "with_timeout gave neither its work's result nor a timeout");
  }

 private:
  /// After a timeout. Only where no other action names the work or its source is the result
  /// certain.
  void judge_stopped_chain(const std::vector<std::uint32_t>& chain) {
    if (chain.size() < 2) return;
    std::size_t mentions = 0;
    for (std::size_t script = 0; script < seen_.scenario.scripts(); ++script) {
      for (const Action& action : seen_.scenario.script(script)) {
        for (const std::uint32_t named : action.referred())
          mentions += named == chain[0] || named == chain[1] ? 1 : 0;
      }
    }
    P::quietly([&] {
      expect<P>(mentions != 2 || sync_.peek(chain[1]).state()->is_done(), "no-leftovers",
                "a timeout left work running that nothing else waits for");
    });
  }

  /// A coroutine that the pool drops ends by throwing `TaskCancelled`. That is an error like any
  /// other, and its continuations inherit it.
  [[nodiscard]] bool comes_from_coroutine(std::uint32_t task) const {
    // Bounded, because a scenario may chain tasks in a circle.
    for (std::size_t links = 0; links < scenario_.tasks.size(); ++links) {
      const Action& start = judge_.tasks[task].start;
      if (is_coroutine(start.verb) || !is_continuation(start.verb)) return is_coroutine(start.verb);
      task = start.first;
    }
    return false;
  }

  Observed<P>& seen_;
  const Scenario& scenario_;
  Judge& judge_;
  ScriptSync<P>& sync_;
  std::vector<bool> shared_;  ///< Whether an action may share its value, so that `get` copies it.
};

}  // namespace lockstep::check
