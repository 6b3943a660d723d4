// The actions that give the pool a timer, a continuation or a task that waits for room.
#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include "check/judge/observed.hpp"
#include "check/parts/script_sync.hpp"
#include "lockstep/any_pool.hpp"
#include "lockstep/compose.hpp"
#include "lockstep/coroutine.hpp"

namespace lockstep::check {

template <TestPlatform P>
class ServiceActions {
  using Pool = Observed<P>::Pool;
  using Receipt = ScriptSync<P>::Receipt;
  using Future = BasicFuture<P, Result>;

 public:
  ServiceActions(Observed<P>& seen, ScriptSync<P>& sync, TaskScripts& scripts)
      : seen_(seen), judge_(seen.judge), sync_(sync), scripts_(scripts) {}

  Receipt schedule(Pool& target, const Action& action) {
    TaskRecord& record = judge_.tasks[action.first];
    judge_.call_begins(record);
    P::fence();
    Receipt receipt = add_timer(static_cast<Observed<P>::ScheduledPool&>(target), action);
    judge_.call_returned(record);
    return receipt;
  }

  /// Each action that `is_continuation`. Whether the task had to run is judged at rest.
  Receipt continue_with(Pool& pool, const Action& action) {
    const std::uint32_t task = action.started()[0];
    const Future source =
        action.verb == Verb::resume_on ? Future() : sync_.await_receipt(action.first).future;
    if (action.verb != Verb::resume_on && !source.valid()) return {};
    judge_.tasks[task].excused.set();
    TaskBody<false> body(scripts_, task);
    const TaskOptions options{seen_.scenario.tasks[task].priority(), tag_of(task)};
    const kernel::AllocationsMayFail in_pool(true);
    if (action.verb == Verb::resume_on)
      return {{}, run_in_coroutine(pool, std::move(body), options)};
    if (action.verb == Verb::await_future) return {{}, run_after(source, std::move(body))};
    if (action.verb == Verb::and_then) {
      auto promise_result = [body = std::move(body)](const Result& /*value*/) mutable {
        const NotInPool ours;
        const BasicPromise<P, Result> promise;
        promise.set_value(body());
        return promise.future();
      };
      return {{}, source.and_then(pool, std::move(promise_result), options)};
    }
    auto next = [body = std::move(body)](const auto& /*value_or_error*/) mutable { return body(); };
    return {{},
            action.verb == Verb::then ? source.then(pool, std::move(next), options)
                                      : source.recover(pool, std::move(next), options)};
  }

  /// Throws only if the task was not accepted.
  Receipt execute_when_room(Pool& pool, std::uint32_t task) {
    Task given(TaskBody<true>(scripts_, task),
               {seen_.scenario.tasks[task].priority(), tag_of(task)});
    judge_.call_begins(judge_.tasks[task]);
    P::fence();
    const auto room = in_pool([&] { return lockstep::execute_when_room(pool, std::move(given)); });
    judge_.call_returned(judge_.tasks[task]);
    const Counted waiting(judge_.tasks[task].waiters);
    room.wait();
    return {};
  }

 private:
  Receipt add_timer(Observed<P>::ScheduledPool& pool, const Action& action) {
    const std::chrono::milliseconds delay(seen_.scenario.tasks[action.first].delay_ms());
    const TaskOptions options{.tag = tag_of(action.first)};
    TaskBody<true> body(scripts_, action.first);
    seen_.timers.scheduled(action.first, action.verb, seen_.quiet_now());
    if (is_periodic(action.verb)) judge_.tasks[action.first].excused.set();
    const kernel::AllocationsMayFail in_pool(true);
    if (action.verb == Verb::schedule) {
      const Future future = pool.schedule(std::move(body), delay, options);
      return {future.handle(), future};
    }
    Task task(std::move(body), options);
    const auto future =
        action.verb == Verb::fixed_rate
            ? pool.schedule_at_fixed_rate(std::move(task), delay, TimerJudge::period)
            : pool.schedule_with_fixed_delay(std::move(task), delay, TimerJudge::period);
    return {future.handle(), {}, future};
  }

  static Future run_in_coroutine(Pool& pool, TaskBody<false> body, TaskOptions options) {
    co_await resume_on(pool, options);
    co_return body();
  }

  static Future run_after(Future source, TaskBody<false> body) {
    // As `then` does, so that a `get` can have the value too.
    detail::FutureAccess::record(source).share();
    co_await source;
    co_return body();
  }

  Observed<P>& seen_;
  Judge& judge_;
  ScriptSync<P>& sync_;
  TaskScripts& scripts_;
};

}  // namespace lockstep::check
