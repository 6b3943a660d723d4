// Judges one call of a rejection policy, by passing its calls on to the pool.
#pragma once

#include <optional>
#include <typeinfo>
#include <utility>

#include "check/judge/observed.hpp"

namespace lockstep::check {

template <TestPlatform P>
class JudgedRejection final : public RejectionContext {
 public:
  JudgedRejection(Observed<P>& seen, RejectionContext& pool) : seen_(seen), pool_(pool) {}

  void reject(Task& task, const RejectionHandler& policy) {
    if (seen_.monitor != nullptr) seen_.monitor->task_rejected(P::self());
    if (!task) P::fail({"one-fate", "the rejection handler was given an empty task"});
    const std::uint32_t tag = task.tag();
    TaskRecord untagged;
    TaskRecord& record = tag == 0 ? untagged : seen_.judge.tasks[tag - 1];
    if (record.runs != 0)
      P::fail({"one-fate", "task " + record.name + " was rejected after it had run"});
    record.turned_away.set();
    seen_.rejections.add();
    try {
      policy(std::move(task), *this);
    } catch (const RejectedExecution& error) {
      const bool is_from_policy = typeid(error) == typeid(RejectedExecution);
      if (is_from_policy && std::string_view(error.what()).ends_with("shut down") != saw_shutdown_)
        P::fail({"admission", "a rejection gives the wrong reason"});
      throw;
    }
    if (!accepted_ && !may_return_unaccepted(tag == 0 ? nullptr : &record)) {
      P::fail({"admission", "the rejection policy did not do what it says"});
    }
    if (accepted_) {
      record.turned_away.set(0);
    } else if (record.runs == 0) {
      seen_.refuse(tag, rejected);
    }
  }

  [[nodiscard]] bool is_shutdown() const override { return saw_shutdown_ = pool_.is_shutdown(); }

  bool offer(Task& task, Timeout limit) override {
    const Counted waiting(seen_.judge.awaiting_room);
    std::optional<Counted> on_worker;
    if (seen_.core->threads->caller_is_pool_thread())
      on_worker.emplace(seen_.judge.workers_awaiting_room);
    const detail::Instant start = seen_.quiet_now();
    // A task with no tag is from `invoke_all` or `invoke_any`, whose own deadline may come first.
    const bool has_own_deadline = task.tag() != 0;
    accepted_ = in_pool([&] { return pool_.offer(task, limit); });
    bool ran_out = !accepted_ && has_own_deadline && P::faults() == 0;
    P::quietly([&] { ran_out = ran_out && !pool_.is_shutdown(); });
    if (ran_out) seen_.judge_timeout(start, limit, "admission");
    return accepted_;
  }

  /// No scenario gives a handler a stop token.
  bool offer_until(Task& task, const WaitLimit& limit) override {
    return offer(task, limit.time_left());
  }

  Task take_oldest() override {
    if (saw_shutdown_)
      P::fail({"one-fate", "a task was discarded by a policy that had seen the shutdown"});
    Task oldest = in_pool([&] { return pool_.take_oldest(); });
    if (oldest) seen_.refuse(oldest.tag(), taken_back);
    found_queue_empty_ = !oldest;
    return oldest;
  }

  void report(const std::exception_ptr& /*error*/) override { was_told_ = true; }

 private:
  [[nodiscard]] bool may_return_unaccepted(const TaskRecord* task) const {
    switch (seen_.scenario.pool.rejection) {
      case Policy::abort:
      case Policy::block: return false;
      case Policy::caller_runs:
        if (task == nullptr) return true;
        return (task->runs != 0) != saw_shutdown_ &&
               was_told_ == (saw_shutdown_ && !gives_future(task->start.verb));
      case Policy::discard_oldest: return saw_shutdown_ || found_queue_empty_;
      default: return true;
    }
  }

  Observed<P>& seen_;
  RejectionContext& pool_;
  bool accepted_ = false;
  mutable bool saw_shutdown_ = false;
  bool found_queue_empty_ = false;
  bool was_told_ = false;
};

}  // namespace lockstep::check
