// The narrow races of futures, coroutines, strands and groups.
#pragma once

#undef NDEBUG
#include <array>
#include <cassert>
#include <lockstep/lockstep.hpp>

#include "narrow_races.hpp"

namespace lockstep {

inline void a_completion_queue_ends_as_a_future_arrives() {
  const Promise<void> promise;
  auto queue = std::make_unique<CompletionQueue<void>>();
  queue->add(promise.future());
  together([&] { promise.set_value(); }, [&] { queue.reset(); });
}

inline void one_of_those_who_complete_a_promise_wins() {
  const Promise<int> promise;
  std::atomic<int> winners = 0;
  twice([&] { winners += promise.set_value(1) ? 1 : 0; });
  assert(winners == 1);
}

inline void a_token_that_is_taken_during_a_cancel_is_set() {
  const Promise<int> promise;
  std::stop_token stop;
  together([&] { stop = promise.stop_token(); }, [&] { promise.future().cancel(); });
  assert(stop.stop_requested());
}

inline void a_join_is_decided_once_and_ends() {
  const std::array<Promise<void>, 2> inputs;
  auto any = when_any(inputs[0].future(), inputs[1].future());
  together([&] { inputs[0].set_value(); }, [&] { inputs[1].set_value(); });
  assert(any.await_end(0s) && any.get() < 2);
}

inline void a_refusal_meets_a_cancel() {
  auto pool = single_thread_executor();
  pool.shutdown();
  const Promise<void> source;
  auto next = source.future().then(pool, [] {});
  together([&] { source.set_value(); }, [&] { next.cancel(); });
  assert(next.await_end(0s));
}

inline void a_continuation_that_is_cancelled_leaves_the_queue() {
  ThreadPoolExecutor pool({.core_pool_size = 1, .remove_on_cancel = true});
  pool.execute([] { std::this_thread::sleep_for(1h); });
  const Promise<void> source;
  auto next = source.future().then(pool, [] {});
  together([&] { source.set_value(); }, [&] { next.cancel(); });
  assert(pool.queue_size() == 0);
}

inline void a_continuations_source_is_released_before_it_is_done() {
  auto pool = single_thread_executor();
  const auto held = std::make_shared<int>();
  const auto next = ready_future(held).then(pool, [](const auto& /*value*/) {});
  next.get();
  assert(held.use_count() == 1);
}

inline void a_cancel_meets_a_loop_of_and_then() {
  auto pool = single_thread_executor();
  const Promise<void> last;
  const auto round = [&] { return ready_future().and_then(pool, [&] { return last.future(); }); };
  const auto whole = ready_future().and_then(pool, round);
  together([&] { whole.cancel(); }, [&] { last.set_value(); });
  whole.await_end();
}

inline void all_work_is_stopped_before_a_time_limit_is_seen() {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  const Promise<void> behind;
  const std::stop_token stop = behind.stop_token();
  const auto limited = timers.with_timeout(behind.future().then(timers, [] {}), 1ms);
  std::this_thread::sleep_for(1ms);
  limited.wait();
  assert(stop.stop_requested());
}

inline void a_cancel_meets_the_end_of_a_periodic_run() {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  const auto periodic = timers.schedule_with_fixed_delay([] {}, 0s, 1h);
  periodic.cancel();
  periodic.await_end();
  assert(timers.wait_idle(1min));
}

inline Future<void> awaits_and_hops(Future<void> awaited, AnyPool pool) {
  co_await awaited;
  co_await resume_on(pool);
}

inline void a_coroutine_goes_on_while_others_cancel_and_join_it() {
  auto pool = single_thread_executor();
  const Promise<void> awaited;
  const auto coroutine = awaits_and_hops(awaited.future(), pool);
  together([&] { awaited.set_value(); }, [&] { when_any(coroutine), coroutine.cancel(); });
  coroutine.await_end();
}

inline void a_coroutine_ends_as_its_task_returns() {
  auto pool = fixed_thread_pool(2);
  const auto held = std::make_shared<int>();
  pool.execute([&pool, held] { return awaits_and_hops(ready_future(), pool); });
  pool.wait_idle();
  assert(held.use_count() == 1);
}

inline void a_strands_task_is_destroyed_before_the_next_begins() {
  auto pool = fixed_thread_pool(2);
  const Strand strand(pool);
  int turns = 0;
  const auto gives_next = [&](void* /*none*/) { strand.execute([&] { ++turns; }), ++turns; };
  strand.execute([held = std::shared_ptr<void>(nullptr, gives_next)] {});
  pool.wait_idle();
  assert(turns == 2);
}

inline void strands_count_their_turns_and_refusals() {
  ThreadPoolExecutor pool({.core_pool_size = 2, .queue_capacity = 1});
  twice([&] { Strand(pool).execute([] {}); });
  pool.wait_idle();
  const auto* const target = detail::PoolAccess::target(pool);
  assert(target->turns_made.load() == 2 && target->turns_gone.load() == 2);
  pool.shutdown();
  twice([&] { detail::attempt([&] { Strand(pool).execute([] {}); }); });
  assert(pool.rejected_task_count() == 2);
}

inline void each_task_of_a_strand_meets_its_fate_at_a_stop() {
  auto pool = single_thread_executor();
  const Strand strand(pool);
  std::array<Future<void>, 2> futures;
  const auto give = [&](std::size_t i) {
    detail::attempt([&] { futures.at(i) = strand.submit([] {}); });
  };
  together([&] { give(0), pool.shutdown_now(); }, [&] { give(1); });
  for (const auto& future : futures) assert(!future.valid() || future.wait(1h));
}

inline void a_backlog_is_closed_as_it_serves() {
  auto pool = single_thread_executor();
  const detail::Ref backlog(
      new detail::Backlog<detail::NativePlatform>(detail::PoolAccess::target(pool), 2, 2));
  bool has_run = false;
  Task task = [&] { has_run = true; };
  backlog->keep(task);
  backlog->close();
  const bool had_run = has_run;
  backlog->destroy_tasks();
  pool.wait_idle();
  assert(has_run == had_run);
}

inline void two_subtasks_throw() {
  auto pool = fixed_thread_pool(2);
  TaskGroup group(pool);
  for (int i = 0; i < 2; ++i) group.run([](const std::stop_token& /*stop*/) { throw 1; });
  assert(detail::attempt([&] { group.wait(); }));
}

inline void a_policy_passes_over_a_subtask_that_the_waiter_takes() {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 1, .rejection_handler = policy::discard_oldest()});
  pool.execute([] { std::this_thread::sleep_for(1h); });
  TaskGroup group(pool);
  int runs = 0;
  group.run([&] { ++runs; });
  together([&] { pool.execute([] {}); }, [&] { group.wait(); });
  assert(runs == 1);
}

inline void each_item_of_a_loop_runs_once() {
  auto pool = fixed_thread_pool(2);
  std::array<int, 2> runs{};
  parallel_for(pool, 0, runs.size(), [&](std::size_t i) { ++runs.at(i); });
  assert(runs[0] == 1 && runs[1] == 1);
}

inline constexpr std::array races_of_work{
    RACE(a_completion_queue_ends_as_a_future_arrives),
    RACE(one_of_those_who_complete_a_promise_wins),
    RACE(a_token_that_is_taken_during_a_cancel_is_set),
    RACE(a_join_is_decided_once_and_ends),
    RACE(a_refusal_meets_a_cancel),
    RACE(a_continuation_that_is_cancelled_leaves_the_queue),
    RACE(a_continuations_source_is_released_before_it_is_done),
    RACE(a_cancel_meets_a_loop_of_and_then),
    RACE(all_work_is_stopped_before_a_time_limit_is_seen),
    RACE(a_cancel_meets_the_end_of_a_periodic_run),
    RACE(a_coroutine_goes_on_while_others_cancel_and_join_it),
    RACE(a_coroutine_ends_as_its_task_returns),
    RACE(a_strands_task_is_destroyed_before_the_next_begins),
    RACE(strands_count_their_turns_and_refusals),
    RACE(each_task_of_a_strand_meets_its_fate_at_a_stop),
    RACE(a_backlog_is_closed_as_it_serves),
    RACE(two_subtasks_throw),
    RACE(a_policy_passes_over_a_subtask_that_the_waiter_takes),
    RACE(each_item_of_a_loop_runs_once)};

}  // namespace lockstep
