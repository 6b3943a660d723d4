// Small promises of docs/api.md about pools and timers, each of which a mutant could break.
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <optional>
#include <random>

#include "../support.hpp"

namespace lockstep::tests::contracts {
namespace {

TEST(Contracts, ExecuteWhenRoomIsRefusedAndCountedAfterAShutdown) {
  auto pool = single_thread_executor();
  Log log;
  const Occupant busy(pool);
  pool.shutdown();
  EXPECT_THROW((void)execute_when_room(pool, log.task("late")), RejectedExecution);
  EXPECT_EQ(pool.rejected_task_count(), 1U);
  EXPECT_EQ(pool.queue_size(), 0U);
}

TEST(Contracts, ExecuteWhenRoomDecoratesItsTask) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .decorator = carry_trace_id});
  Promise<int> seen;
  trace_id = 7;
  (void)execute_when_room(pool, [seen]() mutable { seen.set_value(trace_id); });
  trace_id = 0;
  EXPECT_EQ(seen.future().get(), 7);
}

TEST(Contracts, AtAFixedRateLateRunsFollowAtOnceUnlessTheyAreSkipped) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  Occupant busy(timers);
  int runs = 0;
  const auto periodic = timers.schedule_at_fixed_rate([&] { ++runs; }, 0s, 2ms);
  // Six runs are due before it, however late they all are.
  auto marker = timers.schedule([&] { return runs; }, 11ms);
  std::this_thread::sleep_for(20ms);
  busy.release();
  EXPECT_GE(marker.get(), 6);
  timers.shutdown();
  timers.await_termination();
}

TEST(Contracts, ASetterThatRepeatsItsValueDoesNotKeepAnIdleWorker) {
  using Setter = void (*)(ThreadPoolExecutor&);
  for (const Setter repeat : std::initializer_list<Setter>{
           [](ThreadPoolExecutor& pool) { pool.set_keep_alive_time(20ms); },
           [](ThreadPoolExecutor& pool) { pool.allow_core_thread_timeout(true); },
           [](ThreadPoolExecutor& pool) { pool.set_maximum_pool_size(1); }}) {
    ThreadPoolExecutor pool(
        {.core_pool_size = 1, .keep_alive = 20ms, .allow_core_thread_timeout = true});
    pool.submit([] {}).get();
    until([&] { return repeat(pool), pool.pool_size() == 0; });
    EXPECT_EQ(pool.largest_pool_size(), 1U);
  }
}

TEST(Contracts, ABatchWaitsForRoomUntilItsLimit) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue_capacity = 1});
  const Occupant busy(pool);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(pool.execute_all(std::vector(2, [] {}), 200ms).count, 1U);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 200ms);
}

TEST(Contracts, AWorkerHasTheSignalMaskOfThePoolsMakerAndItsStarterKeepsItsOwn) {
  const auto blocks = [](int signal) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, signal) == 1;
  };
  std::optional<ThreadPoolExecutor> pool;
  std::jthread([&] {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &mask, nullptr);
    pool.emplace(Options{.core_pool_size = 1});
  }).join();
  EXPECT_TRUE(pool && pool->submit([&] { return blocks(SIGUSR1) && !blocks(SIGUSR2); }).get());
  EXPECT_FALSE(blocks(SIGUSR1) || blocks(SIGUSR2));

  // A mask with one signal in it, which memory that was never set is unlikely to equal.
  std::jthread([&] {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    single_thread_executor().prestart_core_thread();
    for (int signal = 1; signal <= SIGRTMAX; ++signal) EXPECT_EQ(blocks(signal), signal == SIGUSR2);
  }).join();
}

TEST(Contracts, EachCallInAForkedChildIsRefusedOrDoesNothing) {
  std::optional<ScheduledThreadPoolExecutor> pool(std::in_place, Options{.core_pool_size = 1});
  if (!pool) return;
  pool->submit([] {}).get();
  const auto periodic = pool->schedule_at_fixed_rate([] {}, 1h, 1h);
  const AnyPool any = *pool;
  const Strand strand(*pool);
  const auto is_refused = [](const auto& call) {
    try {
      call();
    } catch (const UsedAfterFork&) {
      return true;
    }
    return false;
  };
  const pid_t child = fork();
  if (child == 0) {
    const bool holds = is_refused([&] { (void)pool->summary(); }) &&
                       is_refused([&] { (void)AnyPool(*pool); }) &&
                       is_refused([&] { any.execute([] {}); }) &&
                       is_refused([&] { strand.execute([] {}); }) && pool->shutdown_now().empty();
    pool->shutdown();
    pool.reset();
    _exit(holds && !periodic.is_done() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Contracts, AForkedChildLeavesThePoolsQueueAlone) {
  const auto queue = std::make_shared<HookedQueue>(10);
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = queue, .remove_on_cancel = true});
  const Occupant busy(pool);
  const auto queued = pool.submit([] {});
  const pid_t child = fork();
  if (child == 0) _exit(queued.cancel() && queue->size() == 1 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Contracts, AHandlerCanTakeNoMoreTasksThanWereQueued) {
  int taken = 0;
  const auto refills = [&](Task /*dropped*/, RejectionContext& pool) {
    for (; taken < 10 && pool.take_oldest(); ++taken) {
      Task other = [] {};
      EXPECT_TRUE(pool.offer(other, 0s));
    }
  };
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue_capacity = 2, .rejection_handler = refills});
  const Occupant busy(pool);
  for (int i = 0; i < 3; ++i) pool.execute([] {});
  EXPECT_EQ(taken, 2);
}

TEST(Contracts, PrestartingEndsThoughWorkersLeaveAsFastAsTheyStart) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 2, .keep_alive = 1ns, .allow_core_thread_timeout = true});
  pool.set_thread_factory([&](std::uint64_t /*number*/) {
    until([&] { return pool.pool_size() == 0; });
    return ThreadSetup();
  });
  EXPECT_EQ(pool.prestart_all_core_threads(), 2U);
}

TEST(Contracts, PurgeFindsOnlyCancelledTasksAtEveryLengthOfTheQueue) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  for (int round = 0; round < 1100; ++round) {
    pool.submit([] {}).cancel();
    ASSERT_EQ(pool.purge(), 1U);
    ASSERT_EQ(pool.purge(), 0U);
  }
}

TEST(Contracts, PurgeAndRemovePassOverTimersThatAreGone) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  timers.schedule([] {}, 1h);
  const auto periodic = timers.schedule_at_fixed_rate([] {}, 2h, 1h);
  EXPECT_TRUE(timers.remove(periodic.handle()));
  EXPECT_FALSE(timers.remove(periodic.handle()));
  EXPECT_EQ(timers.purge(), 0U);
}

// A shutdown needs these only in a narrow race, so they are tested on the queue itself.
TEST(Contracts, TheDelayQueueTellsAPeriodicTasksFirstRunFromItsLaterOnes) {
  using detail::NativePlatform;
  for (const bool has_run : {false, true}) {
    detail::BlockedCallers<NativePlatform> callers(/*any_may_wait=*/false);
    detail::DelayQueue<NativePlatform> queue({}, callers);
    const Ticket ticket = queue.new_periodic_ticket();
    const auto add = [&] {
      Task task = [] {};
      queue.add(task, {detail::never, ticket, has_run});
    };
    add();
    EXPECT_EQ(static_cast<bool>(queue.remove(ticket + detail::first_run_only)), !has_run);
    if (!has_run) add();
    EXPECT_EQ(static_cast<bool>(queue.remove_repeated()), has_run);
  }
}

TEST(Contracts, AThreadThatCannotHaveItsStackSizeIsNotStarted) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .stack_size = std::size_t{1} << 62U});
  EXPECT_THROW(pool.execute([] {}), std::system_error);
}

TEST(Contracts, APriorityQueueKeepsThousandsOfTasksInOrder) {
  PriorityQueue queue;
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    Task task([] {}, {.priority = static_cast<std::int32_t>(random() % 100'000)});
    queue.push(task);
  }
  std::vector<std::int32_t> priorities;
  while (const Task task = queue.pop()) priorities.push_back(task.priority());
  EXPECT_EQ(priorities.size(), 5000U);
  EXPECT_TRUE(std::ranges::is_sorted(priorities, std::greater()));
}

TEST(Contracts, EveryCopyThatATaskMakesOfItsCallableIsDestroyed) {
  const auto held = std::make_shared<int>();
  {
    // A move of a `const` member copies it.
    Task task = [held] {};
    const Task moved = std::move(task);
  }
  EXPECT_EQ(held.use_count(), 1);
}

/// The steady clock, until it is set.
struct SettableClock : std::chrono::steady_clock {
  static inline std::atomic<duration> ahead{};
  static auto now() {
    return std::chrono::time_point<SettableClock>(steady_clock::now().time_since_epoch() +
                                                  ahead.load());
  }
};

TEST(Contracts, ATimePointIsReadByItsClockAsThatIsNowSet) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  for (const auto ahead : {0h, 5h, -5h}) {
    SettableClock::ahead = ahead;
    const auto later = timers.schedule([] {}, SettableClock::now() + 1h);
    timers.schedule([] {}, SettableClock::now()).get();
    timers.submit([] {}).get();
    EXPECT_FALSE(later.is_done());
  }
}

TEST(Contracts, APeriodicTasksErrorReachesTheHandlerBeforeTheFuture) {
  Log log;
  Future<void> future;
  const auto handler = [&](const auto&) { log.add(future.is_done() ? "late" : "first"); };
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1, .error_handler = handler});
  Occupant busy(timers);
  future = timers.schedule_at_fixed_rate([] { throw std::range_error("run"); }, 0s, 1h);
  busy.release();
  timers.wait_idle();
  EXPECT_EQ(log.entries(), Entries{"first"});
}

TEST(Contracts, APoolThatIsGoneHoldsNoKeyOfTheSystems) {
  const auto lowest_free_key = [] {
    single_thread_executor().submit([] {}).get();
    pthread_key_t key{};
    pthread_key_create(&key, nullptr);
    pthread_key_delete(key);
    return key;
  };
  const pthread_key_t first = lowest_free_key();
  EXPECT_LE(lowest_free_key(), first);
}

}  // namespace
}  // namespace lockstep::tests::contracts
