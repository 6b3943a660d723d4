// A pool as the target of work that is already under way, and of tasks that have a record.
#pragma once

#include <memory>
#include <utility>

#include "lockstep/detail/future/record.hpp"
#include "lockstep/detail/pool/admission.hpp"

namespace lockstep::detail {

/// As `execute_or_reject`, for a task whose record may be null.
template <Platform P, class Queue>
TaskHandle submit(PoolCore<P, Queue>& pool, Task&& task, Record<P>* record,
                  Deadline<P> deadline = {}) {
  const TaskHandle handle = execute_or_reject(pool, std::move(task), std::move(deadline));
  if (record != nullptr && pool.removes_on_cancel)
    record->take_back_if_cancelled(HandleAccess::ticket(handle));
  return handle;
}

template <Platform P, class Queue>
class PoolTarget final : public Target<P> {
  using Core = PoolCore<P, Queue>;

 public:
  PoolTarget(const std::shared_ptr<Core>& core, bool has_bound) : core_(core.get()) {
    this->parts_ = core;
    this->wraps = core->callbacks.wrapper.wraps();
    this->is_bounded = has_bound;
    if constexpr (requires { core->queue.holds_timers(); })
      this->holds_timers = core->queue.holds_timers();
  }

  TaskHandle execute(Task& task, Record<P>* record) override {
    const auto alive = hold();
    return submit(*core_, std::move(task), record);
  }

  Given give(Task& task, UnderWay kind, const void* after, Record<P>* record) noexcept override {
    Task* const next = after != nullptr ? place_after(after) : nullptr;
    Given given;
    if (next == nullptr || !may_go_straight_on()) {
      given.refusal = attempt([&] { given = admit(task, kind, record); });
      // [accepted-work-goes-on] After `shutdown`, or with no memory, only this worker can run it.
      const bool goes_on = given.refusal && next != nullptr && kind == UnderWay::accepted &&
                           this->run_state() < RunState::stop;
      if (!goes_on) return given;
    }
    *next = std::move(task);
    return {};
  }

  void take_back(Ticket ticket) override {
    const auto alive = this->parts();
    if (alive && !alive->threads->were_lost_in_fork()) detail::take_back(*core_, ticket);
  }

 private:
  /// Null unless `callable` is the task of one of our workers, on this thread.
  Task* place_after(const void* callable) const {
    const Within<P>* mark =
        Within<P>::find([=](const Within<P>& each) { return each.own_callable == callable; });
    return mark != nullptr && mark->target == this && !*mark->next ? mark->next : nullptr;
  }

  /// On a worker, which keeps the pool alive.
  bool may_go_straight_on() {
    const typename Threads<P>::Inside inside(*core_->threads, PoolCall::other);
    return core_->may_go_straight_on();
  }

  /// Throws why the task was not taken.
  Given admit(Task& task, UnderWay kind, Record<P>* record) {
    const auto alive = hold();
    const Ref<Record<P>> to_remove(core_->removes_on_cancel ? record : nullptr);
    const typename Threads<P>::Inside inside(*core_->threads, PoolCall::other);
    Submission<P, Queue> context(*core_);
    if (kind != UnderWay::continuation) context.count_no_refusal();
    bool had_room = false;
    // If a new thread fails to start, the pool may still have another worker for the task.
    const bool threw = attempt([&] { had_room = context.admit(task); }) != nullptr;
    // [steps-wait-their-turn] Such a policy promises to lose no work, and a continuation has no
    // caller to slow down.
    const auto may_overflow = [&] {
      return threw || kind != UnderWay::continuation ||
             is_back_pressure(*core_->callbacks.rejection_handler.get());
    };
    if (!had_room && !(may_overflow() && context.admit_beyond_capacity(task)))
      throw RejectedExecution(why_rejected(context));
    const Ticket ticket = HandleAccess::ticket(context.handle());
    if (to_remove) to_remove->take_back_if_cancelled(ticket);
    return {.ticket = ticket, .is_beyond_capacity = !had_room};
  }

  [[nodiscard]] std::shared_ptr<PoolParts<P>> hold() const {
    auto alive = this->parts();
    if (!alive) throw RejectedExecution("task rejected: the pool has been destroyed");
    if (alive->threads->were_lost_in_fork()) throw UsedAfterFork();
    return alive;
  }

  Core* const core_;  ///< Use it only while something keeps it alive.
};

/// Not inline, so that `LOCKSTEP_SEPARATE_COMPILATION` can leave it to one file.
template <Platform P, class Queue>
std::shared_ptr<PoolCore<P, Queue>> make_core(Options&& options) {
  const auto core = std::make_shared<PoolCore<P, Queue>>(options);
  core->target = new PoolTarget<P, Queue>(core, options.queue || options.queue_capacity);
  return core;
}

}  // namespace lockstep::detail
