// The steps for what is built on the executor: timers, continuations, batches and waits.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "check/run/pool_hooks.hpp"
#include "check/parts/task_body.hpp"
#include "lockstep/any_pool.hpp"
#include "lockstep/compose.hpp"
#include "lockstep/coroutine.hpp"

namespace lockstep::check {

template <TestPlatform P>
class ServiceSteps {
  using Pool = PoolHooks<P>::Pool;
  using Receipt = ScriptSync<P>::Receipt;
  using Future = BasicFuture<P, Result>;

 public:
  ServiceSteps(PoolHooks<P>& hooks, ScriptSync<P>& sync, TaskScripts& scripts)
      : hooks_(hooks), judge_(hooks.judge), sync_(sync), scripts_(scripts) {}

  Receipt schedule(Pool& target, const Step& step) {
    auto& pool = static_cast<PoolHooks<P>::ScheduledPool&>(target);
    const std::chrono::milliseconds delay(hooks_.scenario.tasks[step.first].delay_ms());
    const TaskOptions options{.tag = tag_of(step.first)};
    TaskBody<true> body(scripts_, step.first);
    hooks_.timers.scheduled(step.first, step.verb, hooks_.quiet_now());
    if (is_periodic(step.verb)) judge_.tasks[step.first].excused.set();
    const kernel::AllocationsMayFail in_pool(true);
    if (step.verb == Verb::schedule) {
      const Future future = pool.schedule(std::move(body), delay, options);
      return {future.handle(), future};
    }
    Task task(std::move(body), options);
    const auto future =
        step.verb == Verb::fixed_rate
            ? pool.schedule_at_fixed_rate(std::move(task), delay, TimerJudge::period)
            : pool.schedule_with_fixed_delay(std::move(task), delay, TimerJudge::period);
    return {future.handle(), {}, future};
  }

  /// Each step that `is_continuation`. Whether the task had to run is judged at rest.
  Receipt continue_with(Pool& pool, const Step& step) {
    const std::uint32_t task = step.started()[0];
    const Future source =
        step.verb == Verb::resume_on ? Future() : sync_.await_receipt(step.first).future;
    if (step.verb != Verb::resume_on && !source.valid()) return {};
    judge_.tasks[task].excused.set();
    TaskBody<false> body(scripts_, task);
    const TaskOptions options{hooks_.scenario.tasks[task].priority(), tag_of(task)};
    const kernel::AllocationsMayFail in_pool(true);
    if (step.verb == Verb::resume_on) return {{}, run_in_coroutine(pool, std::move(body), options)};
    if (step.verb == Verb::await_future) return {{}, run_after(source, std::move(body))};
    if (step.verb == Verb::and_then) {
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
            step.verb == Verb::then ? source.then(pool, std::move(next), options)
                                    : source.recover(pool, std::move(next), options)};
  }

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

  /// Each step whose operand is `two_futures`.
  void wait_for_two(const Step& step) {
    const std::vector futures{sync_.await_receipt(step.first).future,
                              sync_.await_receipt(step.second).future};
    if (!futures[0].valid() || !futures[1].valid()) return;
    if (step.verb == Verb::completion_queue) {
      take_as_they_come(futures);
    } else if (step.verb == Verb::when_any) {
      const auto any = when_any(futures);
      const std::size_t first = any.get();
      sync_.no_longer_needs(detail::FutureAccess::record(any));
      expect<P>(futures.at(first).is_done(), "in-sequence",
                "when_any named a future that is not done");
    } else if (step.verb == Verb::when_all_succeed) {
      const auto all = when_all_succeed(futures);
      const bool threw = detail::attempt([&] { all.get(); }) != nullptr;
      const bool any_failed = std::ranges::any_of(futures, [](const Future& future) {
        return has_failed(detail::FutureAccess::record(future));
      });
      // A value that another step has moved out makes it throw too.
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
    const Counted under_way(hooks_.timeouts_under_way);
    const detail::Instant start = hooks_.quiet_now();
    auto& pool = static_cast<PoolHooks<P>::ScheduledPool&>(target);
    const Future limited = in_pool([&] { return pool.with_timeout(work, patience); });
    const Counted waiting(record.waiters);
    bool is_right = false;
    try {
      const Result value = limited.get();
      const bool was_passed_on = record.start.verb == Verb::recover && record.runs == 0;
      is_right = (value == task) != was_passed_on && judge_.tasks[value].returned != 0;
    } catch (const TimeoutError&) {
      is_right = work.is_cancelled() && hooks_.quiet_now() - start >= patience;
      judge_stopped_chain(chain);
    } catch (const std::future_error&) {
      is_right = work.is_done();  // Another step has moved the value out.
    } catch (const RejectedExecution&) {
      P::quietly([&] {
        is_right = work.is_done() || !hooks_.core->control.load().is_running() || P::faults() != 0;
      });
    } catch (const std::exception&) {
      is_right = has_failed(detail::FutureAccess::record(work)) || P::faults() != 0;
    }
    expect<P>(is_right, "in-sequence", "with_timeout gave neither its work's result nor a timeout");
  }

  /// Throws only if the task was not accepted.
  void execute_when_room(Pool& pool, std::uint32_t task) {
    Task given(TaskBody<true>(scripts_, task),
               {hooks_.scenario.tasks[task].priority(), tag_of(task)});
    judge_.call_begins(judge_.tasks[task]);
    P::fence();
    const auto room = in_pool([&] { return lockstep::execute_when_room(pool, std::move(given)); });
    judge_.call_returned(judge_.tasks[task]);
    const Counted waiting(judge_.tasks[task].waiters);
    room.wait();
  }

  void execute_all(Pool& pool, const Step& step) {
    const TaskList given = step.started();
    std::vector<Task> tasks;
    for (const std::uint32_t task : given) {
      judge_.call_begins(judge_.tasks[task]);
      tasks.emplace_back(TaskBody<true>(scripts_, task),
                         TaskOptions{hooks_.scenario.tasks[task].priority(), tag_of(task)});
    }
    P::fence();
    const Accepted accepted = in_pool([&] { return pool.execute_all(std::move(tasks)); });
    expect<P>((accepted.count == given.size()) == !accepted.error, "admission",
              "execute_all did not say why it stopped");
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (i < accepted.count) {
        judge_.call_returned(judge_.tasks[given[i]]);
      } else {
        hooks_.refuse(tag_of(given[i]), rejected);
      }
    }
  }

  void wait_idle(Pool& pool) {
    std::vector<std::uint32_t> covered;
    for (std::uint32_t task = 0; task < judge_.tasks.size(); ++task) {
      if (judge_.tasks[task].accepted != 0) covered.push_back(task);
    }
    P::fence();
    expect<P>(pool.wait_idle(), "waits-for-all", "wait_idle gave up, though it has no limit");
    P::fence();
    while (!covered.empty()) {
      const std::uint32_t index = covered.back();
      covered.pop_back();
      TaskRecord& task = judge_.tasks[index];
      task.said_to_be_over.set();
      expect<P>(task.running == 0, "waits-for-all", "wait_idle returned while a task was running");
      for (const Step& step : hooks_.scenario.tasks[index].steps) {
        for (const std::uint32_t child : step.started()) {
          if (judge_.tasks[child].accepted != 0) covered.push_back(child);
        }
      }
    }
  }

 private:
  /// After a timeout. Only where no other step names the work or its source is the result certain.
  void judge_stopped_chain(const std::vector<std::uint32_t>& chain) {
    if (chain.size() < 2) return;
    std::size_t mentions = 0;
    for (std::size_t script = 0; script < hooks_.scenario.scripts(); ++script) {
      for (const Step& step : hooks_.scenario.script(script)) {
        for (const std::uint32_t named : step.referred())
          mentions += named == chain[0] || named == chain[1] ? 1 : 0;
      }
    }
    P::quietly([&] {
      expect<P>(mentions != 2 || sync_.peek(chain[1]).state()->is_done(), "no-leftovers",
                "a timeout left work running that nothing else waits for");
    });
  }

  /// A worker that goes straight on with a step must find nothing queued.
  void judge_overtaking(const TaskRecord& step) const {
    const PoolSpec& pool = hooks_.scenario.pool;
    const TaskRecord& source = judge_.tasks[step.start.first];
    const bool is_in_order =
        !pool.priority_queue && !pool.scheduled && !pool.grow_before_queueing && pool.queue != 0U;
    if (!is_in_order || step.start.verb != Verb::then ||
        source.running_thread != step.running_thread)
      return;
    const int ahead = source.queued_at_return;
    expect<P>(ahead == 0 || !hooks_.is_queued(static_cast<std::size_t>(ahead - 1)), "in-sequence",
              "a step overtook a task that was queued before its future was done");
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

  PoolHooks<P>& hooks_;
  Judge& judge_;
  ScriptSync<P>& sync_;
  TaskScripts& scripts_;
};

}  // namespace lockstep::check
