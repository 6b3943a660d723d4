// Judges one call of `invoke_all` or `invoke_any`.
#pragma once

#include <algorithm>

#include "check/judge/observed.hpp"

namespace lockstep::check {

template <TestPlatform P>
class InvokeCall {
 public:
  InvokeCall(Observed<P>& seen, const Action& action, Timeout timeout)
      : seen_(seen), action_(action), timeout_(timeout), start_(seen.quiet_now()) {}
  InvokeCall(InvokeCall&&) = delete;

  /// However the call ends, a task that is running has been told to stop and no other may start.
  ~InvokeCall() {
    P::fence();
    for (TaskRecord* task : {&first(), &second()}) {
      task->stop_due.set();
      if (P::counts_switches && task->runs == 0) task->refusal.set(taken_back);
    }
  }

  template <class Call>
  void all(const Call& call) const {
    const auto futures = rethrow_in_time(call);
    bool any_cancelled = false;
    P::quietly([&] {
      expect(
          futures.size() == 2 &&
              std::ranges::all_of(futures, [](const auto& f) { return f.valid() && f.is_done(); }),
          "invoke_all returned a pending future");
      any_cancelled =
          std::ranges::any_of(futures, [](const auto& f) { return f.valid() && f.is_cancelled(); });
    });
    if (any_cancelled && no_task_was_dropped()) timed_out();
  }

  template <class Call>
  void any(const Call& call) const {
    try {
      const auto winner = rethrow_in_time(call);
      expect((winner == action_.first || winner == action_.second) &&
                 seen_.judge.tasks[winner].returned != 0,
             "invoke_any gave a result that no task of its own has returned");
    } catch (const TimeoutError&) {
      timed_out();
    } catch (const Planned&) {
      all_failed();
    } catch (const TaskCancelled&) {
      expect(!no_task_was_dropped(), "invoke_any cancelled a task before any had returned");
    }
  }

 private:
  /// A policy that waits for room must not turn the call's own timeout into a rejection.
  template <class Call>
  [[nodiscard]] auto rethrow_in_time(const Call& call) const {
    try {
      return call();
    } catch (const RejectedExecution&) {
      const bool is_late = P::clock_is_ordered() && seen_.quiet_now() - start_ >= timeout_.value();
      expect(!is_late || P::faults() != 0 || seen_.scenario.pool.rejection != Policy::block,
             "a timeout was reported as a rejection");
      throw;
    }
  }

  void timed_out() const {
    // A task that runs on the caller can keep it past its deadline.
    if (seen_.scenario.pool.rejection == Policy::caller_runs) return;
    seen_.judge_timeout(start_, timeout_, "futures-complete");
  }

  void all_failed() const {
    const bool both_threw = first().destroyed != 0 && second().destroyed != 0 &&
                            first().returned + second().returned == 0;
    expect(both_threw || P::faults() != 0,
           "invoke_any threw, though a task had succeeded or might yet");
  }

  [[nodiscard]] bool no_task_was_dropped() const {
    return seen_.rejections == 0 && seen_.judge.stop_begun == 0 && P::faults() == 0;
  }

  [[nodiscard]] TaskRecord& first() const { return seen_.judge.tasks[action_.first]; }
  [[nodiscard]] TaskRecord& second() const { return seen_.judge.tasks[action_.second]; }

  static void expect(bool holds, const char* otherwise) {
    if (!holds) P::fail({"futures-complete", otherwise});
  }

  Observed<P>& seen_;
  const Action& action_;
  const Timeout timeout_;
  const detail::Instant start_;
};

}  // namespace lockstep::check
