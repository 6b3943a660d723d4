// What a service uses to run a pool: sizes, counts, the decorator and ways to give it a task.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "support.hpp"

namespace lockstep::tests {
namespace {

TEST(Running, BothSizesMoveInOneCall) {
  auto pool = fixed_thread_pool(2);
  for (const std::size_t size : {5U, 1U}) {
    pool.set_pool_sizes(size, size + 1);
    EXPECT_EQ(std::pair(pool.core_pool_size(), pool.maximum_pool_size()),
              std::pair(size, size + 1));
  }
  EXPECT_THROW(pool.set_pool_sizes(4, 3), std::invalid_argument);
  EXPECT_EQ(pool.core_pool_size(), 1U);
}

TEST(Running, RejectedAndFailedTasksAreCounted) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 3, .error_handler = [](const auto&) {}});
  Occupant busy(pool);
  pool.execute([] {});
  pool.execute([] { throw 1; });
  pool.submit([] { throw 2; });
  EXPECT_THROW(pool.execute([] {}), RejectedExecution);
  EXPECT_FALSE(pool.try_execute([] {}));
  pool.set_rejected_execution_handler(policy::discard_oldest());
  pool.submit([] {});
  busy.release();
  pool.wait_idle();
  EXPECT_EQ(pool.rejected_task_count(), 3U);
  EXPECT_EQ(pool.failed_task_count(), 2U);
}

TEST(Running, ATaskThatThePoolHadToFailIsCounted) {
  const auto failing = [](std::uint64_t) { return ThreadSetup{.on_start = [] { throw 1; }}; };
  ThreadPoolExecutor pool({.thread_factory = failing,
                           .error_handler = [](const auto&) {},
                           .decorator = std::identity()});
  const auto future = pool.submit([] {});
  finish(pool);
  EXPECT_THROW(future.get(), ThreadStartError);
  EXPECT_EQ(pool.failed_task_count(), 1U);
  EXPECT_TRUE(pool.wait_idle(0s));
}

TEST(Running, TheDecoratorCarriesAnIdAlongEveryWayIn) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1, .decorator = carry_trace_id});
  const auto read = [] { return trace_id; };
  const auto coroutine = [](ScheduledThreadPoolExecutor& on) -> Future<int> {
    co_await resume_on(on);
    co_return trace_id;
  };
  trace_id = 1;
  const auto timer = pool.schedule(read, 1ms);
  trace_id = 2;
  const auto next = timer.then(pool, [](int) { return trace_id; });
  trace_id = 3;
  EXPECT_EQ(when_all(timer, next, pool.submit(read), coroutine(pool)).get(),
            std::tuple(1, 2, 3, 3));
  TaskGroup group(pool);
  group.run([] { EXPECT_EQ(trace_id, 3); });
  trace_id = 0;
}

TEST(Running, ADecoratedTaskKeepsItsFutureTokenAndTag) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue_capacity = 2, .decorator = carry_trace_id});
  pool.submit([] { throw 1; }).wait();
  Gate entered;
  const auto running = pool.submit([&](const std::stop_token& stop) {
    entered.open();
    wait_for_stop(stop);
  });
  entered.wait();
  EXPECT_EQ(pool.failed_task_count(), 1U);
  pool.submit([] {}).cancel();
  const auto queued = pool.submit([] {}, {.tag = 7});
  Task refused = [] { EXPECT_EQ(trace_id, 5); };
  EXPECT_FALSE(pool.try_execute(std::move(refused)));
  trace_id = 5;
  refused();  // NOLINT(bugprone-use-after-move): it is intact
  trace_id = 0;
  EXPECT_EQ(pool.purge(), 1U);
  EXPECT_EQ(pool.shutdown_now().at(0).tag(), 7U);
  EXPECT_TRUE(queued.is_cancelled());
  running.get();

  ThreadPoolExecutor loses({.decorator = [](Task) { return Task(); }});
  EXPECT_THROW(loses.execute([] {}), std::invalid_argument);
}

TEST(Running, TheTimeInTheQueueCountsFromWhenATaskWasReady) {
  std::array<std::chrono::nanoseconds, 4> waited{};
  ScheduledThreadPoolExecutor pool(
      {.core_pool_size = 1,
       .on_queue_time = [&](const Task& task, auto time) { waited.at(task.tag()) = time; }});
  Occupant busy(pool);
  const auto start = std::chrono::steady_clock::now();
  pool.execute([] {}, {.tag = 1});
  pool.schedule([] {}, 3ms, {.tag = 2}).then(pool, [] {}, {.tag = 3});
  std::this_thread::sleep_for(2ms);
  busy.release();
  pool.wait_idle();
  const auto in_all = std::chrono::steady_clock::now() - start;
  EXPECT_GE(waited[1], 2ms);
  EXPECT_LE(waited[2] + waited[3], in_all - 3ms);
}

TEST(Running, SubmitPassesArgumentsAndTryExecuteGivesAHandle) {
  auto pool = single_thread_executor();
  const auto add = [](std::unique_ptr<int> a, int b) { return *a + b; };
  EXPECT_EQ(pool.submit(add, std::make_unique<int>(1), 2).get(), 3);
  EXPECT_EQ(pool.submit(&std::string::size, std::string("four")).get(), 4U);
  EXPECT_TRUE(
      pool.submit([](const std::stop_token& stop, int) { return stop.stop_possible(); }, 0).get());
  void (*const none)(int) = nullptr;
  EXPECT_THROW(pool.submit(none, 1), std::invalid_argument);
  EXPECT_THROW((void)pool.try_execute(nullptr), std::invalid_argument);
  const Occupant busy(pool);
  EXPECT_TRUE(pool.remove(pool.try_execute([] { FAIL(); }).value_or(TaskHandle())));
}

TEST(Running, ExecuteAllSaysHowManyWereAcceptedAndWhyNoMore) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue_capacity = 70});
  std::vector<int> ran;
  const auto tasks = [&](int count) {
    std::vector<std::function<void()>> all;
    while (std::ssize(all) < count)
      all.emplace_back([&ran, i = int(all.size())] { ran.push_back(i); });
    return all;
  };
  Occupant busy(pool);
  const Accepted some = pool.execute_all(tasks(75));
  EXPECT_EQ(some.count, 70U);
  EXPECT_THROW(std::rethrow_exception(some.error), RejectedExecution);
  busy.release();
  const Accepted all = pool.execute_all(tasks(72), WaitLimit());
  EXPECT_TRUE(all.count == 72 && !all.error && pool.wait_idle());
  EXPECT_TRUE(ran.size() == 142 && std::is_sorted(ran.begin() + 70, ran.end()));

  auto with_a_gap = tasks(3);
  with_a_gap[2] = nullptr;
  const Accepted two = pool.execute_all(with_a_gap);
  EXPECT_TRUE(two.count == 2 && with_a_gap[0]);
  EXPECT_THROW(std::rethrow_exception(two.error), std::invalid_argument);
  finish(pool);
  EXPECT_EQ(pool.execute_all(tasks(2)).count, 0U);
  EXPECT_EQ(pool.rejected_task_count(), 2U);
}

TEST(Running, ExecuteAllStartsWorkersAndDecoratesAsExecuteDoes) {
  for (const bool grows : {false, true}) {
    ThreadPoolExecutor pool({.core_pool_size = grows ? 0 : 3,
                             .maximum_pool_size = 3,
                             .grow_before_queueing = grows,
                             .decorator = carry_trace_id});
    Gate gate;
    trace_id = 4;
    const auto task = [&] {
      EXPECT_EQ(trace_id, 4);
      gate.wait();
    };
    EXPECT_EQ(pool.execute_all(std::vector(3, task)).count, 3U);
    trace_id = 0;
    EXPECT_EQ(pool.pool_size(), 3U);
    EXPECT_THROW((void)pool.try_execute(nullptr), std::invalid_argument);
    gate.open();
    finish(pool);
  }
  ThreadPoolExecutor no_threads(
      {.core_pool_size = 0, .thread_factory = [](std::uint64_t) { return std::nullopt; }});
  EXPECT_THROW(std::rethrow_exception(no_threads.execute_all(std::vector{[] {}}).error),
               ThreadStartError);
  EXPECT_EQ(no_threads.rejected_task_count(), 1U);
}

TEST(Running, ASpinningWorkerStillHeedsTasksShutdownAndItsKeepAlive) {
  for (const Timeout keep_alive : {Timeout(1ms), Timeout::forever()}) {
    ThreadPoolExecutor pool(
        {.core_pool_size = 0, .keep_alive = keep_alive, .idle_spin = Timeout::forever()});
    for (int i = 0; i < 3; ++i) pool.submit([] {}).get();
    if (!keep_alive.is_forever()) until([&] { return pool.pool_size() == 0; });
    finish(pool);
  }
}

TEST(Running, ATaskOrAShutdownEndsASpinThatHasBegun) {
  std::atomic<int> looks = 0;
  const auto queue = std::make_shared<HookedQueue>(1);
  queue->after_size = [&] { ++looks; };
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = queue, .idle_spin = Timeout::forever()});
  for (int task = 0; task < 2; ++task) {
    pool.submit([] {}).get();
    looks = 0;
    until([&] { return looks > 100; });  // Only a spinning worker reads the size this often.
  }
  finish(pool);
}

#ifdef __linux__
TEST(Running, WorkersHaveTheStackSizeThatWasAsked) {
  const auto size_with = [](std::size_t asked) {
    return ThreadPoolExecutor({.stack_size = asked})
        .submit([] {
          pthread_attr_t attributes;
          std::size_t size = 0;
          pthread_getattr_np(pthread_self(), &attributes);
          pthread_attr_getstacksize(&attributes, &size);
          pthread_attr_destroy(&attributes);
          return size;
        })
        .get();
  };
  constexpr std::size_t large = std::size_t{64} << 20U;
  EXPECT_GE(size_with(0), large / 64);
  EXPECT_LT(size_with(1), large);
  EXPECT_GE(size_with(large), large);
  EXPECT_THROW(size_with(SIZE_MAX), std::system_error);
}
#endif

TEST(Running, WaitIdleDoesNotWaitForTheErrorHandler) {
  Gate idle;
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .error_handler = [&](const auto&) { idle.wait(); }});
  pool.execute([] { throw std::runtime_error("no"); });
  EXPECT_TRUE(pool.wait_idle());
  idle.open();
}

}  // namespace
}  // namespace lockstep::tests
