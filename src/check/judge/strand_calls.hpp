// Gives tasks to a scenario's one strand, and judges their order.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "check/judge/observed.hpp"
#include "check/parts/task_body.hpp"
#include "lockstep/strand.hpp"

namespace lockstep::check {

template <TestPlatform P>
class StrandCalls {
 public:
  StrandCalls(Observed<P>& seen, TaskScripts& scripts) : seen_(seen), scripts_(scripts) {}

  /// Call before the clients start.
  void make_strand(const Observed<P>::Pool& pool) {
    strand_.emplace(pool);
    calls_ = std::vector<Call>(seen_.scenario.tasks.size());
  }

  /// Whether the task had to run is judged at rest.
  BasicFuture<P, Result> submit(std::uint32_t task) {
    TaskRecord& record = seen_.judge.tasks[task];
    record.excused.set();
    seen_.judge.call_begins(record);
    const TaskOptions options{seen_.scenario.tasks[task].priority(), tag_of(task)};
    TaskBody<true> body(scripts_, task);
    calls_[task].began.set(call_clock_.add());
    P::fence();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the scenario has this action
    auto future = in_pool([&] { return strand_->submit(std::move(body), options); });
    P::fence();
    calls_[task].returned.set(call_clock_.add());
    expect<P>(record.after_shutdown == 0, "admission", "a strand took a task after a shutdown");
    return future;
  }

  void task_runs(std::uint32_t task) {
    for (const TaskRecord& other : seen_.judge.tasks) {
      const bool is_another = other.start.verb == Verb::strand && other.start.first != task;
      expect<P>(!is_another || other.running == 0, "in-sequence", "two tasks of a strand overlap");
    }
    const Call& call = calls_[task];
    expect<P>(call.returned == 0 || call.returned > latest_begun_, "in-sequence",
              "a strand ran a task after one that it was given later");
    latest_begun_.raise_to(call.began);
  }

 private:
  /// Readings of `call_clock_`.
  struct Call {
    RelaxedCounter began, returned;
  };

  Observed<P>& seen_;
  TaskScripts& scripts_;
  std::optional<BasicStrand<P>> strand_;
  std::vector<Call> calls_;
  RelaxedCounter call_clock_;
  RelaxedCounter latest_begun_;  ///< Among the calls whose tasks have run.
};

}  // namespace lockstep::check
