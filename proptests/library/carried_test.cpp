// What a task carries follows its work: its stop token, priority, context and captures.
#include <algorithm>
#include <atomic>
#include <coroutine>

#include "support.hpp"

namespace lockstep::tests {
namespace {

/// For a request that has to be passed on from another token. With MinGW, a thread polls for that.
bool has_been_passed_on(const std::stop_token& stop) {
#ifdef __MINGW32__
  wait_for_stop(stop);
#endif
  return stop.stop_requested();
}

TEST(Carried, AGroupsDestructorPassesOnTheStopOfThePool) {
  auto pool = single_thread_executor();
  Gate entered;
  pool.execute([&] {
    TaskGroup group(pool);
    for (int i = 0; i < 2; ++i) {
      group.run([&](const std::stop_token& stop) {
        entered.open();
        wait_for_stop(stop);
      });
    }
  });
  entered.wait();
  pool.shutdown_now();
  EXPECT_TRUE(pool.await_termination());
}

TEST(Carried, AGroupsDestructorPassesOnTheStopOfItsLastWait) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  std::stop_source stop;
  int stopped = 0;
  {
    TaskGroup group(pool);
    for (int i = 0; i < 2; ++i) {
      group.run([&](const std::stop_token& own) {
        stop.request_stop();
        stopped += has_been_passed_on(own) ? 1 : 0;
      });
    }
    EXPECT_FALSE(group.wait(stop.get_token()));
    EXPECT_FALSE(group.wait(0s));
    EXPECT_EQ(stopped, 1);
  }
  EXPECT_EQ(stopped, 2);
}

TEST(Carried, ATimedWaitLeavesSubtasksToWorkers) {
  Log log;
  auto pool = single_thread_executor();
  Occupant busy(pool);
  TaskGroup group(pool);
  group.run(log.task("ran"));
  EXPECT_FALSE(group.wait(1ms));
  EXPECT_EQ(log.entries(), Entries{});
  busy.release();
  EXPECT_TRUE(group.wait(1h));
}

TEST(Carried, ATimedWaitOnTheOnlyWorkerRunsSubtasksAndStopsThemAtItsLimit) {
  auto pool = single_thread_executor();
  const auto waits = [&] {
    TaskGroup group(pool);
    group.run([](const std::stop_token& stop) {
      let_others_run();
      EXPECT_FALSE(stop.stop_requested());
    });
    EXPECT_TRUE(group.wait(1h));
    group.run(wait_for_stop);
    // It is false without running the subtask if the limit passes first.
    for (const auto before = pool.queue_size(); pool.queue_size() == before;)
      EXPECT_FALSE(group.wait(1ms));
  };
  pool.submit(waits).get(30min);
}

TEST(Carried, ASubtaskKeepsItsPriorityAndTag) {
  Log log;
  ThreadPoolExecutor pool(
      {.core_pool_size = 1,
       .queue = std::make_shared<PriorityQueue>(),
       .before_execute = [&](const Task& task) { log.add(std::to_string(task.tag())); }});
  TaskGroup group(pool);
  {
    const Occupant busy(pool);
    pool.execute([] {}, {.priority = 1, .tag = 1});
    group.run(Task([] {}, {.priority = 9, .tag = 9}));
  }
  pool.wait_idle();
  EXPECT_EQ(log.entries(), (Entries{"0", "9", "1"}));
}

Future<int> id_after(Future<void> awaited) {
  co_await awaited;
  co_return trace_id;
}

Future<int> id_after_moving(ThreadPoolExecutor& pool, Future<void> awaited) {
  co_await resume_on(pool);
  co_await awaited;
  co_return trace_id;
}

Future<void> ends_after(Future<void> awaited) { co_await awaited; }
Future<void> ends_on(auto& pool) { co_await resume_on(pool); }

TEST(Carried, ACoroutineKeepsItsContextWhateverItAwaits) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1, .decorator = carry_trace_id});
  Occupant busy(pool);
  trace_id = 1;
  const auto task = pool.submit([] {});
  const std::vector awaited{task,
                            task.then(pool, [] {}),
                            pool.schedule([] {}, 0s),
                            when_all(std::vector{task}),
                            ends_after(task),
                            ends_on(pool)};
  trace_id = 2;
  std::vector<Future<int>> ids(awaited.size());
  std::ranges::transform(awaited, ids.begin(), id_after);
  trace_id = 0;
  busy.release();
  EXPECT_EQ(when_all(ids).get(), std::vector(ids.size(), 2));
}

TEST(Carried, ACoroutineKeepsItsContextThoughItAwaitsAPlainPool) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .decorator = carry_trace_id});
  auto plain = single_thread_executor();
  Occupant busy(plain);
  trace_id = 3;
  const auto id = id_after_moving(pool, plain.submit([] {}));
  trace_id = 0;
  pool.wait_idle();
  busy.release();
  EXPECT_EQ(id.get(), 3);
}

TEST(Carried, WhatADecoratedTaskThrowsReachesTheFutureOrTheCoroutine) {
  std::atomic<bool> throws = false;
  const auto decorator = [&](Task task) -> Task {
    return throws ? Task([kept = std::move(task)] { throw std::range_error("late"); })
                  : std::move(task);
  };
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .error_handler = [](const auto&) {}, .decorator = decorator});
  Occupant busy(pool);
  const auto task = pool.submit([] {});
  throws = true;
  const auto failed = pool.submit([] {});
  const auto awaiting = ends_after(task);
  const auto moving = ends_on(pool);
  busy.release();
  finish(pool);
  EXPECT_THROW(failed.get(), std::range_error);
  EXPECT_THROW(awaiting.get(), std::range_error);
  EXPECT_THROW(moving.get(), std::range_error);
}

TEST(Carried, WhatADecoratedTaskThrowsAfterItsCoroutineIsPrinted) {
  std::atomic<bool> throws = false;
  const auto decorator = [&](Task task) -> Task {
    if (!throws) return task;
    return [task = std::move(task)]() mutable {
      task();
      throw std::range_error("afterwards");
    };
  };
  ThreadPoolExecutor pool({.core_pool_size = 1, .decorator = decorator});
  Occupant busy(pool);
  const auto task = pool.submit([] {});
  throws = true;
  const auto awaiting = ends_after(task);
  testing::internal::CaptureStderr();
  busy.release();
  finish(pool);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "afterwards", testing::internal::GetCapturedStderr());
  awaiting.get();
}

TEST(Carried, ACoroutineLambdaKeepsItsCapturesUntilItEnds) {
  auto pool = single_thread_executor();
  auto other = single_thread_executor();
  Occupant busy(other);
  const auto pause = other.submit([] {});
  const auto held = std::make_shared<int>();
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-capturing-lambda-coroutines): the pool makes it safe
  const auto coroutine = [held, pause]() -> Future<void> {
    co_await pause;
    ++*held;
  };
  const auto submitted = pool.submit(coroutine);
  pool.execute(coroutine);
  const auto step = pool.submit([] {}).then(pool, coroutine);
  pool.wait_idle();
  EXPECT_EQ(held.use_count(), 5);
  busy.release();
  other.wait_idle();
  pool.wait_idle();
  EXPECT_EQ(*held, 3);
  EXPECT_EQ(held.use_count(), 2);
  const auto ended_at_once = pool.submit(coroutine).get();
  pool.wait_idle();
  EXPECT_EQ(held.use_count(), 2);
}

/// An awaitable of another library, whose event loop may destroy its waiters.
struct Foreign : std::suspend_always {
  std::coroutine_handle<>* waiter;
  void await_suspend(std::coroutine_handle<> coroutine) const { *waiter = coroutine; }
};

Future<int> waits_elsewhere(std::coroutine_handle<>& waiter, std::shared_ptr<int> held) {
  co_await Foreign{{}, &waiter};
  co_return *held;
}

TEST(Carried, ACoroutineThatAnotherLibraryResumesOrDestroysCompletesItsFuture) {
  std::coroutine_handle<> waiter;
  const auto held = std::make_shared<int>(4);
  const auto destroyed = waits_elsewhere(waiter, held);
  waiter.destroy();
  EXPECT_TRUE(destroyed.is_cancelled());
  const auto resumed = waits_elsewhere(waiter, held);
  waiter.resume();
  EXPECT_EQ(resumed.get(), 4);
  EXPECT_EQ(held.use_count(), 1);
}

TEST(Carried, ACoroutineDoesNotHoldUpAStepOfTheSameFuture) {
  auto pool = fixed_thread_pool(2);
  Gate gate;
  Gate step_ran;
  const auto source = pool.submit([&] { gate.wait(); });
  const auto waits_for_step = [](Future<void> input, const Gate& step) -> Future<void> {
    co_await input;
    step.wait();
  };
  const auto coroutine = waits_for_step(source, step_ran);
  source.then(pool, [&] { step_ran.open(); });
  gate.open();
  coroutine.get();
  finish(pool);
}

TEST(Carried, ASubtaskSeesThePoolsStopThoughItsWaitHasAnotherToken) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  TaskGroup group(pool);
  group.run([&](const std::stop_token& stop) {
    pool.shutdown_now();
    EXPECT_TRUE(has_been_passed_on(stop));
  });
  const std::stop_source unused;
  EXPECT_TRUE(group.wait(unused.get_token()));
}

TEST(Carried, ATimedWaitRunsASubtaskThatThePoolDrops) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  TaskGroup group(pool);
  group.run([] {});
  const std::jthread stopper([&] {
    let_others_run();
    pool.shutdown_now();
  });
  EXPECT_TRUE(group.wait(1h));
}

TEST(Carried, ACoroutinesCapturesGoBeforeItsFutureIsDone) {
  auto pool = single_thread_executor();
  auto other = single_thread_executor();
  const auto moves = [&other]() -> Future<void> {
    co_await resume_on(other);
  };  // NOLINT(cppcoreguidelines-avoid-capturing-lambda-coroutines)
  pool.submit(moves).get().get();
  EXPECT_FALSE(pool.submit([] { return Future<void>(); }).get().valid());

  Occupant busy(other);
  Future<void> future;
  auto held = on_destruction([&] { EXPECT_FALSE(future.is_done()); });
  future = pool.submit([moves, held = std::move(held)] { return moves(); }).get();
  busy.release();
  other.wait_idle();
}

TEST(Carried, ADecoratorThatRepeatsOrThrowsLateChangesNoResult) {
  const auto decorator = [](Task task) -> Task {
    return [task = std::move(task)]() mutable {
      task(), task();
      if (trace_id == 0) throw std::range_error("afterwards");
    };
  };
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .error_handler = [](const auto&) {}, .decorator = decorator});
  Gate gate;
  const auto value = pool.submit([] { return 1; });
  const auto moved = ends_on(pool);
  const auto awaiting = ends_after(pool.submit([&] { gate.wait(), trace_id = 1; }));
  gate.open();
  finish(pool);
  EXPECT_EQ(value.get(), 1);
  moved.get();
  awaiting.get();
}

Future<void> ends_on_both(ThreadPoolExecutor& first, ThreadPoolExecutor& second,
                          Future<void> last) {
  co_await resume_on(first);
  co_await resume_on(second);
  co_await last;
}

TEST(Carried, ACoroutinesFutureHasTheDecoratorOfItsLastPool) {
  auto plain = single_thread_executor();
  ThreadPoolExecutor traced({.core_pool_size = 1, .decorator = carry_trace_id});
  ThreadPoolExecutor other({.core_pool_size = 1, .decorator = [](Task task) { return task; }});
  Occupant busy(other);
  const auto last = other.submit([] {});
  const auto coroutine = ends_on_both(plain, traced, last);
  let_others_run();
  ends_after(coroutine);
  plain.wait_idle();
  traced.wait_idle();
  trace_id = 6;
  const auto id = id_after(when_all(std::vector{coroutine, last}));
  trace_id = 0;
  busy.release();
  EXPECT_EQ(id.get(), 6);
}

TEST(Carried, AFutureFromAnAnyPoolHasThePoolsDecorator) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .decorator = carry_trace_id});
  const AnyPool any = pool;
  Occupant occupant(any);
  const auto awaited = any.submit([] {});
  trace_id = 7;
  const auto id = id_after(awaited);
  trace_id = 0;
  occupant.release();
  EXPECT_EQ(id.get(), 7);
}

TEST(Carried, ANewCoroutineAtTheAddressOfOneThatEndedCompletesItsOwnFuture) {
  using Mark = detail::InCoroutine<detail::NativePlatform>;
  std::coroutine_handle<> waiter;
  const auto reuse_address = [&] {
    // The promise has been destroyed, and the parameters are next.
    EXPECT_EQ(Mark::of(waiter), nullptr);
  };
  const auto held = std::make_shared<int>();
  const auto future = waits_elsewhere(waiter, {on_destruction(reuse_address), held.get()});
  detail::Due<detail::NativePlatform> due;
  Mark::resume(waiter, due);
  EXPECT_TRUE(future.is_done());
}

}  // namespace
}  // namespace lockstep::tests
