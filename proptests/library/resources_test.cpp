// Memory, threads and processor time. These replace `operator new` and lower resource limits, so
// they do not run under the sanitizers.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <random>

#include "heap.hpp"
#include "support.hpp"

namespace lockstep::tests {
namespace {

std::int64_t status_number(const std::string& key) { return std::stoll(status(key)); }

TEST(Cost, ExecuteAllocatesNothingAndSubmitOnce) {
  auto pool = single_thread_executor();
  std::atomic<int> left = 0;
  const auto task = [&left, padding = std::array<char, 40>{1}] { left -= padding[0]; };
  static_assert(sizeof(task) == 48);
  const auto allocations_of = [&](int rounds, auto give) {
    const std::int64_t before = heap::allocations;
    for (int round = 0; round < rounds; ++round) {
      left = 100;
      for (int i = 0; i < 100; ++i) give();
      until([&] { return left == 0; });
    }
    return heap::allocations - before;
  };
  {  // The steady state: the queue has its spare blocks, and the worker has been asleep.
    const Occupant occupant(pool);
    for (int i = 0; i < 2000; ++i) pool.execute([] {});
  }
  pid_t worker = pool.submit(gettid).get();
  until([&] { return is_asleep(worker); });
  EXPECT_EQ(allocations_of(1000, [&] { pool.execute(task); }), 0);
  EXPECT_EQ(allocations_of(1000, [&] { pool.submit(task); }), 100'000);
}

TEST(Cost, AQueuedTaskTakesAtMost80BytesAndGivesThemBack) {
  for (const int tasks : {1'000'000, 10'000'000}) {
    auto pool = single_thread_executor();
    Occupant occupant(pool);
    const std::int64_t before = heap::bytes_in_use;
    for (int i = 0; i < tasks; ++i) pool.execute([] {});
    const double each = static_cast<double>(heap::bytes_in_use - before) / tasks;
    std::printf("%d tasks: %.1f bytes each\n", tasks, each);
    EXPECT_LE(each, 80);
    occupant.release();
    pool.submit([] {}).get();
    EXPECT_LT(heap::bytes_in_use - before, 400'000);
  }
}

TEST(Cost, ATimerTakesAtMost200Bytes) {
  for (const int count : {100'000, 1'000'000}) {
    ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
    const std::int64_t before = heap::bytes_in_use;
    for (int i = 0; i < count; ++i) timers.schedule([] {}, 1h);
    const double each = static_cast<double>(heap::bytes_in_use - before) / count;
    std::printf("%d timers: %.1f bytes each\n", count, each);
    EXPECT_LE(each, 200);
  }
}

TEST(Cost, TimersThatAreGoneTakeNoMemory) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  const auto first = timers.schedule([] {}, 1h);
  const std::int64_t before = heap::bytes_in_use;
  for (int i = 0; i < 100'000; ++i) timers.schedule([] {}, 2h).cancel();
  EXPECT_LT(heap::bytes_in_use - before, 100'000);
  std::vector<Future<void>> many(100'000);
  for (auto& timer : many) timer = timers.schedule([] {}, 2h);
  for (const auto& timer : std::exchange(many, {})) timer.cancel();
  first.cancel();
  EXPECT_LT(heap::bytes_in_use - before, 200'000);
}

Future<std::int64_t> bytes_after(ThreadPoolExecutor& pool, int rounds) {
  if (rounds == 0) return ready_future(heap::bytes_in_use.load());
  return pool.submit([] {}).and_then(pool,
                                     [&pool, rounds] { return bytes_after(pool, rounds - 1); });
}

TEST(Cost, ALoopOfAndThenKeepsNothingForItsEarlierRounds) {
  auto pool = single_thread_executor();
  const std::int64_t early = bytes_after(pool, 10'000).get();
  EXPECT_LT(bytes_after(pool, 200'000).get() - early, 100'000);
}

TEST(Cost, RemovedTasksGiveTheirMemoryBackBehindAWaitingHead) {
  auto pool = single_thread_executor();
  const Occupant occupant(pool);
  pool.execute([] {});
  std::vector<TaskHandle> handles(1'000'000);
  const std::int64_t before = heap::bytes_in_use;
  for (TaskHandle& handle : handles) handle = pool.execute([] {});
  std::ranges::shuffle(handles, std::mt19937(1));
  EXPECT_TRUE(std::ranges::all_of(handles, [&](TaskHandle handle) { return pool.remove(handle); }));
  EXPECT_LT(heap::bytes_in_use - before, 400'000);
}

TEST(Cost, TasksWithDestructorsGiveTheirMemoryBackToo) {
  auto pool = single_thread_executor();
  Occupant occupant(pool);
  const std::int64_t before = heap::bytes_in_use;
  for (int i = 0; i < 20'000; ++i) pool.execute([owned = std::make_unique<int>()] {});
  occupant.release();
  pool.submit([] {}).get();
  EXPECT_LT(heap::bytes_in_use - before, 400'000);
}

TEST(Cost, AFutureThatLivesLongKeepsNothingForWorkThatHasEnded) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1});
  const auto reply = pool.submit([] {});
  const auto closing_time = pool.schedule([] {}, 24h);
  reply.wait();
  const std::int64_t before = heap::bytes_in_use;
  for (int i = 0; i < 1000; ++i) {
    when_any(reply, closing_time).get();
    when_all(reply, closing_time).cancel();
    closing_time.then(pool, [] {}).cancel();
    closing_time.recover(pool, [](const auto&) {}).cancel();
    CompletionQueue<void>().add(closing_time);
  }
  EXPECT_LT(heap::bytes_in_use - before, 1000);
  closing_time.cancel();
}

TEST(Cost, AnIdleWorkerIsNeverScheduled) {
  auto pool = single_thread_executor();
  const std::string worker = "/proc/self/task/" + std::to_string(pool.submit(gettid).get());
  until([&] { return status("State", worker) == "S"; });
  const std::string switches = status("voluntary_ctxt_switches", worker);
  std::this_thread::sleep_for(200ms);  // The time in which it must stay asleep.
  EXPECT_EQ(status("State", worker), "S");
  EXPECT_EQ(status("voluntary_ctxt_switches", worker), switches);
}

TEST(Exhaustion, EachFailedAllocationLeavesThePoolWhole) {
  for (const std::size_t core : {0U, 1U}) {
    int failures = 0;
    for (bool failed = true; failed; failures += failed ? 1 : 0) {
      std::atomic<int> runs = 0;
      ThreadPoolExecutor pool({.core_pool_size = core});
      heap::fail_at = failures + 1;
      const bool threw = detail::attempt([&] { pool.submit([&] { ++runs; }); }) != nullptr;
      failed = std::exchange(heap::fail_at, 0) == 0;
      EXPECT_EQ(threw, failed);
      pool.execute([&] { runs += 10; });
      finish(pool);
      EXPECT_EQ(runs, threw ? 10 : 11) << "allocation " << failures + 1;
    }
    EXPECT_GT(failures, 3);
  }
}

TEST(Exhaustion, ShutdownNowEitherReturnsEveryTaskOrChangesNothing) {
  int failures = 0;
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    auto pool = single_thread_executor();
    Occupant occupant(pool);
    for (int i = 0; i < 100; ++i) pool.execute([] {});
    std::vector<Task> drained;
    heap::fail_at = failures + 1;
    const bool threw = detail::attempt([&] { drained = pool.shutdown_now(); }) != nullptr;
    failed = std::exchange(heap::fail_at, 0) == 0;
    EXPECT_EQ(pool.is_shutdown(), !threw);
    if (threw) drained = pool.shutdown_now();
    EXPECT_EQ(drained.size(), 100U);
    occupant.release();
    finish(pool);
  }
  EXPECT_GT(failures, 0);
}

TEST(Exhaustion, ATaskRunsAndCanBeStoppedWithNoMemoryForItsToken) {
  Gate running;
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .before_execute = [](const Task&) { heap::fail_at = 1; }});
  pool.execute([&](const std::stop_token& stop) {
    EXPECT_EQ(heap::fail_at, 0);
    running.open();
    wait_for_stop(stop);
  });
  running.wait();
  pool.shutdown_now();
  finish(pool);
}

/// Exits with 0 if starts really failed and every task was accounted for.
[[noreturn]] void run_with_room_for_threads(std::int64_t threads) {
  constexpr std::int64_t stack = 256 << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack);
  pthread_setattr_default_np(&attributes);
  // Address space, because the limit on processes does not bind the superuser.
  const auto most =
      static_cast<rlim_t>((status_number("VmSize") << 10) + (threads * stack) + (stack * 9 / 10));
  const rlimit limit{most, most};
  setrlimit(RLIMIT_AS, &limit);

  std::atomic<int> runs = 0;
  int told = 0;
  for (const std::size_t core : {0U, 8U}) {
    ThreadPoolExecutor pool({.core_pool_size = core, .maximum_pool_size = 8, .queue_capacity = 2});
    for (int i = 0; i < 100; ++i) {
      if (detail::attempt([&] { pool.submit([&] { ++runs; }).get(); })) ++told;
    }
    finish(pool);
  }
  std::fprintf(stderr, "%d ran, %d were told\n", runs.load(), told);
  std::_Exit(runs + told == 200 && told > 0 && (runs > 0) == (threads > 0) ? 0 : 1);
}

TEST(Exhaustion, WhenThreadsReallyCannotStartEveryCallerHears) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_with_room_for_threads(0), testing::ExitedWithCode(0), "0 ran, 200 were told");
  EXPECT_EXIT(run_with_room_for_threads(2), testing::ExitedWithCode(0), "were told");
}

void churn(int early_cycles, int late_cycles) {
  std::atomic<int> exits = 0;
  ThreadPoolExecutor pool(
      {.core_pool_size = 0, .keep_alive = 0s, .thread_factory = [&](std::uint64_t) {
         return ThreadSetup{.on_exit = [&] { ++exits; }};
       }});
  const auto cycle_until = [&](int cycles) {
    while (exits < cycles) {
      const int before = exits;
      pool.execute([] {});
      until([&] { return exits > before; });
    }
    until([] { return status_number("Threads") == 1; });
    std::printf("%d cycles: %s kB resident, %s kB mapped\n", cycles, status("VmRSS").c_str(),
                status("VmSize").c_str());
    return std::array{status_number("VmRSS"), status_number("VmSize"), heap::bytes_in_use.load()};
  };
  const auto early = cycle_until(early_cycles);
  const auto late = cycle_until(late_cycles);
  // The C library keeps up to 8 arenas of 64 MB for each processor, and 40 MB of stacks. One
  // leaked stack in a thousand would be 8 GB.
  EXPECT_LT(late[0] - early[0], 4 << 10);
  EXPECT_LT(late[1] - early[1], 1100 << 10);
  EXPECT_LT(late[2] - early[2], 10'000);
}

TEST(Churn, FiftyThousandWorkersLeaveNothingBehind) { churn(5000, 50'000); }
TEST(FullChurn, AMillionWorkersLeaveNothingBehind) { churn(50'000, 1'000'000); }

TEST(Exhaustion, ALateTaskThatShutdownNowCannotReturnIsFailed) {
  const auto queue = std::make_shared<HookedQueue>(1);
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = queue});
  const Occupant occupant(pool);
  Future<void> late;
  queue->after_size = [&] {
    if (late.valid()) return;
    late = pool.submit([] {});
    heap::fail_at = 2;  // The first is for the list of workers.
  };
  EXPECT_TRUE(pool.shutdown_now().empty());
  EXPECT_THROW(late.get(), std::bad_alloc);
}

TEST(Exhaustion, APeriodicTaskThatCannotBeQueuedAgainIsFailed) {
  Log log;
  Future<void> future;
  const auto handler = [&](const auto&) { log.add(future.is_done() ? "late" : "first"); };
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = handler});
  Occupant busy(pool);
  future = pool.schedule_at_fixed_rate([] { heap::fail_at = 1; }, 0s, 1h);
  busy.release();
  EXPECT_THROW(future.get(), std::bad_alloc);
  EXPECT_EQ(log.entries(), Entries{"first"});
  EXPECT_TRUE(pool.wait_idle());
}

TEST(Exhaustion, AFutureThatCouldNotBeAddedIsNotWaitedFor) {
  auto pool = single_thread_executor();
  const auto future = pool.submit([] {});
  future.wait();
  for (int nth = 1; nth <= 4; ++nth) {
    CompletionQueue<void> queue;
    heap::fail_at = nth;
    const bool failed = detail::attempt([&] { queue.add(future); }) != nullptr;
    heap::fail_at = 0;
    EXPECT_EQ(queue.take().has_value(), !failed);
  }
}

TEST(Exhaustion, WithNoMemoryForItsTokenASubtaskSeesAStopThatHasCome) {
  for (const bool is_the_pools : {false, true}) {
    auto pool = single_thread_executor();
    const Occupant busy(pool);
    std::stop_source limit;
    TaskGroup group(pool);
    group.run([](const std::stop_token& stop) { EXPECT_TRUE(stop.stop_requested()); });
    group.run([&] {
      is_the_pools ? void(pool.shutdown_now()) : void(limit.request_stop());
      heap::fail_at = 1;
    });
    EXPECT_EQ(group.wait(limit.get_token()), is_the_pools);
  }
  EXPECT_EQ(heap::fail_at, 0);
}

TEST(Cost, ATimedWaitThatRanASubtaskLeavesNoThread) {
  auto pool = single_thread_executor();
  finish(pool);
  TaskGroup group(pool);
  until([] { return status("Threads") == "1"; });
  group.run([](const std::stop_token&) {});
  EXPECT_TRUE(group.wait(1h));
  until([] { return status("Threads") == "1"; });
}

TEST(Exhaustion, AnErrorIsPrintedWithNoMemoryToDescribeIt) {
  const auto error = std::make_exception_ptr(std::runtime_error(std::string(100, 'x')));
  testing::internal::CaptureStderr();
  heap::fail_at = 1;
  detail::print_error(error);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "no memory", testing::internal::GetCapturedStderr());
}

TEST(Exhaustion, ThePoolEndsItsThreadsWithNoKeysLeft) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    alarm(5);
    for (pthread_key_t key{}; pthread_key_create(&key, nullptr) == 0;) {
    }
    const int result = single_thread_executor().submit([] { return 7; }).get();
    std::_Exit(result);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(7), "");
}

TEST(NativePlatform, TheShortLockExcludesThreadsThatDoNothingElse) {
  detail::NativePlatform::ShortMutex mutex;
  std::atomic<int> inside = 0;
  std::atomic<int> overlaps = 0;
  std::atomic<int> changes_of_holder = 0;
  std::atomic<const void*> holder = nullptr;
  const auto contend = [&] {
    // On a busy machine, the threads may run for long before they meet.
    for (int i = 0; i < 1'000'000 && changes_of_holder < 3000; ++i) {
      mutex.lock({});
      if (++inside != 1) ++overlaps;
      if (holder.exchange(&i) != &i) ++changes_of_holder;
      detail::spin_for(100ns, [] { return false; });
      --inside;
      mutex.unlock();
    }
  };
  {
    std::array<std::jthread, 4> threads;
    for (auto& thread : threads) thread = std::jthread(contend);
  }
  EXPECT_EQ(overlaps, 0);
}

TEST(Cost, FindingTheDefaultSizeLeavesNoFileOpen) {
  const auto open_files = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = open_files();
  EXPECT_GE(ThreadPoolExecutor().core_pool_size(), 1U);
  EXPECT_EQ(open_files(), before);
}

}  // namespace
}  // namespace lockstep::tests
