// Judges what a task can tell as it begins, reads its stop token, and is destroyed.
#pragma once

#include <stop_token>

#include "check/judge/observed.hpp"
#include "check/parts/task_context.hpp"

namespace lockstep::check {

template <TestPlatform P>
class TaskRuns {
 public:
  TaskRuns(Observed<P>& seen, ScriptSync<P>& sync) : seen_(seen), judge_(seen.judge), sync_(sync) {}

  void begins(std::uint32_t task) {
    const TaskRecord& record = judge_.tasks[task];
    if (is_continuation(record.start.verb)) continuation_runs(record);
    if (seen_.scenario.pool.decorated &&
        TaskContext<P>::current() != TaskContext<P>::of(record.start))
      P::fail({"in-sequence", "task " + record.name + " runs in another action's context"});
    if (is_timer(record.start.verb)) {
      if (record.running > 1) P::fail({"on-time", "two runs of task " + record.name + " overlap"});
      if (const auto breach =
              seen_.timers.run_begins(task, seen_.quiet_now(), P::clock_is_ordered()))
        P::fail(*breach);
    }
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

  void destroyed(std::uint32_t task) {
    const NotInPool ours;
    TaskRecord& record = judge_.tasks[task];
    if (record.running != 0)
      P::fail({"futures-complete", "task " + record.name + " was destroyed while it ran"});
    if (record.start.verb == Verb::schedule && seen_.timers.may_drop_delayed())
      record.excused.set();
    record.destroyed.set();
  }

 private:
  void continuation_runs(const TaskRecord& task) {
    expect<P>(task.given_to_worker != 0 || task.start.verb == Verb::await_future, "in-sequence",
              "a continuation ran outside the pool");
    if (task.start.verb == Verb::resume_on) return;
    P::quietly([&] {
      judge_overtaking(task);
      const auto source = sync_.peek(task.start.first).state();
      expect<P>(source->is_done(), "in-sequence", "a continuation ran before its future was done");
      const bool has_value = !source->is_cancelled() && !source->error();
      expect<P>(has_value == (task.start.verb != Verb::recover), "in-sequence",
                "a continuation ran after the wrong kind of result");
    });
  }

  /// A worker that goes straight on with a continuation must find nothing queued.
  void judge_overtaking(const TaskRecord& next) const {
    const PoolSpec& pool = seen_.scenario.pool;
    const TaskRecord& source = judge_.tasks[next.start.first];
    const bool is_in_order =
        !pool.priority_queue && !pool.scheduled && !pool.grow_before_queueing && pool.queue != 0U;
    if (!is_in_order || next.start.verb != Verb::then ||
        source.running_thread != next.running_thread)
      return;
    const int ahead = source.queued_at_return;
    expect<P>(ahead == 0 || !seen_.is_queued(static_cast<std::size_t>(ahead - 1)), "in-sequence",
              "a continuation overtook a task that was queued before its future was done");
  }

  Observed<P>& seen_;
  Judge& judge_;
  ScriptSync<P>& sync_;
};

}  // namespace lockstep::check
