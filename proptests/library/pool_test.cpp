#include <array>
#include <atomic>
#include <cmath>
#include <sstream>

#include "lockstep/detail/queue/plain_queue.hpp"
#include "support.hpp"

namespace lockstep::tests {
namespace {

TEST(Pool, AdmitsCoreThenQueueThenExtraThenRejects) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .maximum_pool_size = 2, .queue_capacity = 1});
  const Occupant core(pool);
  pool.execute([] {});
  EXPECT_EQ(pool.pool_size(), 1U);
  EXPECT_EQ(pool.queue_size(), 1U);
  const Occupant extra(pool);
  EXPECT_EQ(pool.pool_size(), 2U);
  EXPECT_THROW(pool.execute([] {}), RejectedExecution);
  EXPECT_EQ(pool.task_count(), 3U);
  EXPECT_EQ((std::ostringstream() << pool).str(),
            "RUNNING, pool size 2, active 2, queued 1, completed 0");
}

TEST(Pool, GrowsBeforeQueueingIfAsked) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 0, .maximum_pool_size = 2, .grow_before_queueing = true});
  const Occupant first(pool);
  const Occupant second(pool);
  pool.execute([] {});
  EXPECT_EQ(pool.pool_size(), 2U);
  EXPECT_EQ(pool.queue_size(), 1U);
}

TEST(Pool, TakesMoveOnlyAndLargeTasks) {
  auto pool = single_thread_executor();
  int sum = 0;
  pool.execute([&sum, one = std::make_unique<int>(1)] { sum += *one; });
  pool.execute([&sum, large = std::array<int, 100>{2}] { sum += large[0]; });
  finish(pool);
  EXPECT_EQ(sum, 3);
}

TEST(Pool, RefusesAnEmptyTask) {
  ThreadPoolExecutor pool;
  EXPECT_THROW(pool.execute(nullptr), std::invalid_argument);
  EXPECT_THROW(pool.execute(std::function<void()>()), std::invalid_argument);
  EXPECT_THROW(pool.submit(static_cast<int (*)()>(nullptr)), std::invalid_argument);
}

TEST(Pool, ShutdownFinishesTheQueueInOrder) {
  Log log;
  ThreadPoolExecutor pool({.core_pool_size = 1, .terminated = log.task("terminated")});
  Occupant occupant(pool);
  for (const char* name : {"a", "b"}) pool.execute(log.task(name));
  pool.shutdown();
  EXPECT_TRUE(pool.is_terminating());
  EXPECT_FALSE(pool.await_termination(1ms));
  EXPECT_THROW(pool.execute([] {}), RejectedExecution);
  occupant.release();
  finish(pool);
  EXPECT_EQ(log.entries(), (Entries{"a", "b", "terminated"}));
  EXPECT_EQ(pool.completed_task_count(), 3U);
}

TEST(Pool, ShutdownNowStopsTasksAndReturnsTheQueue) {
  Log log;
  auto pool = single_thread_executor();
  pool.execute(wait_for_stop);
  pool.execute(log.task("queued"));
  std::vector<Task> drained = pool.shutdown_now();
  finish(pool);
  EXPECT_EQ(log.entries(), Entries{});
  ASSERT_EQ(drained.size(), 1U);
  drained[0]();
  EXPECT_EQ(log.entries(), Entries{"queued"});
}

TEST(Pool, RemovesOnlyItsOwnQueuedTask) {
  auto pool = single_thread_executor();
  auto other = single_thread_executor();
  const Occupant occupant(pool);
  const Occupant other_occupant(other);
  const TaskHandle handle = pool.execute([] { FAIL(); });
  other.execute([] {});
  EXPECT_FALSE(other.remove(handle));
  EXPECT_TRUE(pool.remove(handle));
  EXPECT_FALSE(pool.remove(handle));
}

TEST(Pool, CallsHooksRoundATaskAndReplacesAKilledWorker) {
  Log log;
  ThreadPoolExecutor pool(
      {.core_pool_size = 1,
       .error_handler = log.errors(),
       .before_execute = [&](const Task& task) { log.add("before " + std::to_string(task.tag())); },
       .after_execute =
           [&](const Task&, const std::exception_ptr& error) {
             log.add(error ? "threw" : "after");
           }});
  pool.execute([] { throw std::runtime_error("boom"); }, {.tag = 1});
  pool.execute(log.task("ran"), {.tag = 2});
  finish(pool);
  EXPECT_EQ(log.entries(), (Entries{"before 1", "threw", "boom", "before 2", "ran", "after"}));
}

TEST(Pool, PrintsOneLineForAnEscapedException) {
  testing::internal::CaptureStderr();
  single_thread_executor().execute([] { throw std::runtime_error("two\nlines"); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "lockstep: unhandled error: two lines\n");
}

#ifdef __linux__
TEST(Pool, NamesAndSetsUpItsThreads) {
  const auto name = [] {
    std::array<char, 16> text{};
    pthread_getname_np(pthread_self(), text.data(), text.size());
    return std::string(text.data());
  };
  EXPECT_EQ(cached_thread_pool().submit(name).get(), "lockstep-1");
  Log log;
  ThreadPoolExecutor({.thread_factory = [&](std::uint64_t) {
    return ThreadSetup{"a-name-too-long-for-linux", log.task("start"), log.task("exit")};
  }}).execute([&] { log.add(name()); });
  EXPECT_EQ(log.entries(), (Entries{"start", "a-name-too-long", "exit"}));
}
#endif

TEST(Pool, PriorityQueueIsStableAmongEquals) {
  Log log;
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = std::make_shared<PriorityQueue>()});
  Occupant occupant(pool);
  pool.execute(log.task("low"), {.priority = -1});
  pool.execute(log.task("first"));
  pool.execute(log.task("second"));
  pool.execute(log.task("high"), {.priority = 5});
  occupant.release();
  finish(pool);
  EXPECT_EQ(log.entries(), (Entries{"high", "first", "second", "low"}));
}

TEST(Pool, ManyCallersLoseNothing) {
  std::atomic<int> runs = 0;
  {
    ThreadPoolExecutor pool({.core_pool_size = 1,
                             .maximum_pool_size = 4,
                             .keep_alive = 0s,
                             .queue_capacity = 600,
                             .rejection_handler = policy::block()});
    std::vector<std::jthread> callers(4);
    for (auto& caller : callers) {
      caller = std::jthread([&] {
        // A capture with a destructor, which is what pins a block of the queue.
        for (int i = 0; i < 20'000; ++i)
          pool.execute([&runs, one = std::make_unique<int>(1)] { runs += *one; });
      });
    }
  }
  EXPECT_EQ(runs, 80'000);
}

TEST(Options, BadOnesAreNamed) {
  const std::vector<std::pair<Options, std::string>> cases{
      {{.core_pool_size = 3, .maximum_pool_size = 2}, "core_pool_size"},
      {{.core_pool_size = static_cast<std::size_t>(-1)}, "core_pool_size"},
      {{.maximum_pool_size = 0}, "maximum_pool_size"},
      {{.keep_alive = -1s}, "keep_alive"},
      {{.keep_alive = 0s, .allow_core_thread_timeout = true}, "allow_core_thread_timeout"},
      {{.queue_capacity = 1, .queue = std::make_shared<PriorityQueue>()}, "queue_capacity"}};
  for (const auto& [options, name] : cases) {
    try {
      const ThreadPoolExecutor pool(options);
      ADD_FAILURE() << name;
    } catch (const std::invalid_argument& error) {
      EXPECT_NE(std::string(error.what()).find(name), std::string::npos) << error.what();
    }
  }
}

TEST(Options, TheLongestDurationsMeanForEver) {
  ThreadPoolExecutor pool({.core_pool_size = 0, .keep_alive = std::chrono::hours::max()});
  EXPECT_EQ(pool.keep_alive_time(), std::chrono::nanoseconds::max());
  EXPECT_EQ(pool.submit([] { return 1; }).get(std::chrono::seconds::max()), 1);
  EXPECT_FALSE(pool.await_termination(std::chrono::hours::min()));
  pool.shutdown();
  EXPECT_TRUE(pool.await_termination(std::chrono::duration<double>::max()));
}

TEST(Setters, ResizeARunningPool) {
  ThreadPoolExecutor pool({.core_pool_size = 3, .maximum_pool_size = 4});
  EXPECT_EQ(pool.prestart_all_core_threads(), 3U);
  EXPECT_FALSE(pool.prestart_core_thread());
  EXPECT_THROW(pool.set_maximum_pool_size(2), std::invalid_argument);
  EXPECT_EQ(pool.maximum_pool_size(), 4U);
  pool.set_core_pool_size(1);
  pool.set_maximum_pool_size(2);
  until([&] { return pool.pool_size() == 2; });
  pool.set_keep_alive_time(1ms);
  until([&] { return pool.pool_size() == 1; });
  pool.allow_core_thread_timeout(true);
  until([&] { return pool.pool_size() == 0; });
  EXPECT_GE(pool.largest_pool_size(), 3U);
}

TEST(Setters, RaisingCoreServesTheQueue) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .maximum_pool_size = 2});
  const Occupant occupant(pool);
  const auto queued = pool.submit([] { return 7; });
  pool.set_core_pool_size(2);
  EXPECT_EQ(queued.get(), 7);
}

TEST(Pool, CountsATaskFromTheMomentThatExecuteReturns) {
  Gate may_start;
  ThreadPoolExecutor pool({.core_pool_size = 2, .thread_factory = [&](std::uint64_t) {
                             return ThreadSetup{.on_start = [&] { may_start.wait(); }};
                           }});
  pool.execute([] {});
  pool.prestart_core_thread();
  EXPECT_EQ(pool.task_count(), 1U);
  may_start.open();
  finish(pool);
  EXPECT_EQ(pool.task_count(), 1U);
}

TEST(Pool, AHookMayAskWhetherItHasTerminated) {
  auto pool = single_thread_executor();
  EXPECT_FALSE(pool.submit([&] { return pool.await_termination(0s); }).get());
  finish(pool);
  EXPECT_TRUE(pool.await_termination(0s));
}

TEST(Pool, FreesBlocksOfTheQueueWhileWorkersDestroyTheirTasks) {
  std::atomic<int> runs = 0;
  auto pool = fixed_thread_pool(3);
  {
    const std::array<Occupant, 3> occupants{Occupant(pool), Occupant(pool), Occupant(pool)};
    // Far more blocks than are kept as spares, of tasks that leave a destructor to be run.
    for (int i = 0; i < 20'000; ++i)
      pool.execute([&runs, one = std::make_unique<int>(1)] { runs += *one; });
  }
  finish(pool);
  EXPECT_EQ(runs, 20'000);
}

TEST(Pool, RunsOnThePlainQueue) {
  using detail::NativePlatform;
  using PlainPool = BasicThreadPoolExecutor<NativePlatform, detail::PlainQueue<NativePlatform>>;
  EXPECT_EQ(PlainPool({.core_pool_size = 0}).submit([] { return 5; }).get(), 5);
  EXPECT_THROW(PlainPool({.queue = std::make_shared<PriorityQueue>()}), std::invalid_argument);
}

TEST(Options, AQueueServesOnePoolAtATime) {
  const Options options{.queue = std::make_shared<PriorityQueue>()};
  {
    const ThreadPoolExecutor first(options);
    EXPECT_THROW(ThreadPoolExecutor{options}, std::invalid_argument);
    EXPECT_THROW(ThreadPoolExecutor{options}, std::invalid_argument);
  }
  EXPECT_NO_THROW(ThreadPoolExecutor{options});
}

TEST(Options, AnyUnitOfTimeConvertsExactly) {
  using std::chrono::duration;
  using Samples = duration<std::int64_t, std::ratio<1, 44100>>;
  using Fractions = duration<std::uint64_t, std::ratio<1, std::int64_t{1} << 32>>;
  EXPECT_EQ(Timeout(Fractions(std::uint64_t{1200} << 32U)).value(), 20min);
  EXPECT_EQ(Timeout(Samples(std::int64_t{44100} * 86400 * 365)).value(), 365 * 24h);
  EXPECT_EQ(Timeout(Samples(1)).value(), 22'676ns);
  EXPECT_EQ(Timeout(Samples(-1)).value(), -22'675ns);
  EXPECT_EQ(Timeout(duration<std::int8_t, std::pico>(1)).value(), 1ns);
  EXPECT_EQ(Timeout(duration<double>(0.001)).value(), 1ms);
  EXPECT_TRUE(Timeout(std::chrono::years(100)).is_forever());
  EXPECT_EQ(Timeout(std::chrono::hours::min()).value(), -std::chrono::years(100));
  EXPECT_THROW(Timeout(duration<double>(std::nan(""))), std::invalid_argument);
}

TEST(Pool, PrintsWhatItsErrorHandlerThrows) {
  testing::internal::CaptureStderr();
  ThreadPoolExecutor({.error_handler = [](const auto&) {
    throw std::runtime_error("second");
  }}).execute([] { throw std::runtime_error("first"); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "lockstep: unhandled error: second\n");
}

TEST(Options, SizesGoUpToMaxWorkers) {
  EXPECT_EQ(ThreadPoolExecutor({.core_pool_size = max_workers}).core_pool_size(), max_workers);
  EXPECT_THROW(ThreadPoolExecutor({.maximum_pool_size = max_workers + 1}), std::invalid_argument);
}

}  // namespace
}  // namespace lockstep::tests
