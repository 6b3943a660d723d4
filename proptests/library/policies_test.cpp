// The rejection policies, and the five faults of the JDK.
#include "support.hpp"

namespace lockstep::tests {
namespace {

Options one_worker(std::size_t capacity, RejectionHandler handler) {
  return {.core_pool_size = 1, .queue_capacity = capacity, .rejection_handler = std::move(handler)};
}

/// What runs when "old" is queued and "new" finds the pool full.
Entries overflow(RejectionHandler handler) {
  Log log;
  ThreadPoolExecutor pool(one_worker(1, std::move(handler)));
  Occupant occupant(pool);
  pool.execute(log.task("old"));
  pool.execute(log.task("new"));
  occupant.release();
  finish(pool);
  return log.entries();
}

TEST(Policy, EachKeepsWhatItShould) {
  EXPECT_THROW(overflow(policy::abort()), RejectedExecution);
  EXPECT_EQ(overflow(policy::caller_runs()), (Entries{"new", "old"}));
  EXPECT_EQ(overflow(policy::discard()), Entries{"old"});
  EXPECT_EQ(overflow(policy::discard_oldest()), Entries{"new"});
  EXPECT_THROW(overflow(policy::block(1ms)), RejectedExecution);
}

TEST(Policy, AHandlerGetsTheTaskIntact) {
  Task kept;
  ThreadPoolExecutor pool(
      one_worker(0, [&](Task task, RejectionContext&) { kept = std::move(task); }));
  const Occupant occupant(pool);
  const auto future = pool.submit([five = std::make_unique<int>(5)] { return *five; }, {.tag = 9});
  EXPECT_EQ(kept.tag(), 9U);
  kept();
  EXPECT_EQ(future.get(), 5);
}

TEST(Policy, BlockIsReleasedByRoomOrByShutdown) {
  for (const bool shuts_down : {false, true}) {
    Gate refused;
    ThreadPoolExecutor pool(one_worker(0, [&](Task task, RejectionContext& context) {
      refused.open();
      policy::block()(std::move(task), context);
    }));
    Occupant occupant(pool);
    auto call = std::async(std::launch::async, [&] { pool.submit([] {}).get(); });
    refused.wait();
    if (shuts_down) {
      pool.shutdown();
      EXPECT_THROW(call.get(), RejectedExecution);
    } else {
      occupant.release();
      EXPECT_NO_THROW(call.get());
    }
  }
}

TEST(JdkFault, BackOutStrandsNothing) {
  Gate reserved;
  Gate resume;
  ThreadPoolExecutor pool({.core_pool_size = 1, .thread_factory = [&](std::uint64_t) {
                             reserved.open();
                             resume.wait();
                             return ThreadSetup{};
                           }});
  auto first = std::async(std::launch::async, [&] { pool.execute([] {}); });
  reserved.wait();
  const auto accepted = pool.submit([] { return 1; });
  pool.shutdown();
  resume.open();
  EXPECT_THROW(first.get(), RejectedExecution);
  EXPECT_EQ(accepted.get(), 1);
  finish(pool);
}

TEST(JdkFault, NoThreadIsReported) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .thread_factory = [](std::uint64_t) { return std::nullopt; }});
  EXPECT_THROW(pool.submit([] {}), ThreadStartError);
  finish(pool);
}

TEST(JdkFault, NoThreadFailsTheTasksOfOtherCallers) {
  Log log;
  Gate reserved;
  Gate resume;
  ThreadPoolExecutor pool({.core_pool_size = 1,
                           .thread_factory = [&](std::uint64_t) -> ThreadSetup {
                             reserved.open();
                             resume.wait();
                             throw std::domain_error("none left");
                           },
                           .error_handler = log.errors()});
  auto first = std::async(std::launch::async, [&] { pool.execute([] {}); });
  reserved.wait();
  const auto with_future = pool.submit([] {});
  pool.execute([] {});
  resume.open();
  EXPECT_THROW(first.get(), std::domain_error);
  EXPECT_THROW(with_future.get(), ThreadStartError);
  EXPECT_EQ(log.entries(), Entries{"no thread could start: none left"});
}

TEST(JdkFault, ATaskWhoseExecuteThrowsNeverRuns) {
  Log log;
  ThreadPoolExecutor pool({.core_pool_size = 0, .thread_factory = [](std::uint64_t number) {
                             if (number == 1) throw std::bad_alloc();
                             return ThreadSetup{};
                           }});
  EXPECT_THROW(pool.execute(log.task("refused")), ThreadStartError);
  pool.execute(log.task("accepted"));
  finish(pool);
  EXPECT_EQ(log.entries(), Entries{"accepted"});
}

TEST(JdkFault, NoFutureStaysPending) {
  ThreadPoolExecutor pool(one_worker(1, policy::discard()));
  const Occupant occupant(pool);
  const auto drained = pool.submit([] {});
  EXPECT_THROW(pool.submit([] {}).get(), TaskCancelled);
  pool.shutdown_now();
  EXPECT_THROW(drained.get(), TaskCancelled);
  pool.set_rejected_execution_handler(policy::caller_runs());
  EXPECT_THROW(pool.submit([] {}).get(), TaskCancelled);
}

TEST(JdkFault, DiscardOldestEndsOnAHandOffQueue) {
  ThreadPoolExecutor pool(one_worker(0, policy::discard_oldest()));
  const Occupant occupant(pool);
  EXPECT_TRUE(pool.submit([] {}).is_cancelled());
}

#ifdef __linux__
TEST(Policy, BlockDoesNotWakeEveryCallerForOnePlace) {
  constexpr int callers = 50;
  const auto queue = std::make_shared<HookedQueue>(1);
  std::atomic<int> pushes = 0;
  queue->after_push = [&] { ++pushes; };
  std::vector<std::atomic<pid_t>> ids(callers);
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue = queue, .rejection_handler = policy::block()});
  std::vector<std::jthread> threads;
  threads.reserve(callers);
  std::atomic<int> allowed = 0;
  std::atomic<int> started = 0;
  const auto task = [&] {
    const int turn = ++started;
    until([&] { return allowed >= turn; });
  };
  for (auto& id : ids) threads.emplace_back([&] { id = gettid(), pool.execute(task); });
  for (int turn = 1; turn <= callers; ++turn) {
    until([&] { return started == turn; });
    // Each caller is asleep or has gone, so each free place finds them all waiting.
    for (const auto& id : ids) {
      until([&] {
        return id != 0 && (is_asleep(id) || !std::filesystem::exists(thread_folder(id)));
      });
    }
    ++allowed;
  }
  threads.clear();
  finish(pool);
  // Waking them all would make it about callers * callers / 2.
  EXPECT_LT(pushes, 8 * callers);
}

TEST(Policy, ATimedBlockIsReleasedByRoomAfterALaterCallerHasTimedOut) {
  ThreadPoolExecutor pool(one_worker(0, policy::block(1h)));
  Occupant occupant(pool);
  std::atomic<pid_t> id = 0;
  auto first = std::async(std::launch::async, [&] { id = gettid(), pool.execute([] {}); });
  until([&] { return id != 0 && is_asleep(id); });
  EXPECT_TRUE(pool.invoke_all(std::vector{[] {}}, 5ms).at(0).is_cancelled());
  occupant.release();
  EXPECT_NO_THROW(first.get());
}
#endif

TEST(Policy, BlockTimesOutEvenIfItIsWokenAllTheTime) {
  const auto queue = std::make_shared<HookedQueue>(0);
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue = queue, .rejection_handler = policy::block(1ms)});
  const Occupant occupant(pool);
  queue->after_push = [&] { pool.set_maximum_pool_size(2), pool.set_maximum_pool_size(1); };
  EXPECT_THROW(pool.execute([] {}), RejectedExecution);
}

TEST(Policy, BlockGivesUpIfTheFactoryGivesNothing) {
  Options options = one_worker(0, policy::block());
  options.thread_factory = [](std::uint64_t) { return std::nullopt; };
  EXPECT_THROW(ThreadPoolExecutor(options).execute([] {}), RejectedExecution);
}

TEST(Policy, AHandlerMayOfferSeveralTasksButNoEmptyOne) {
  ThreadPoolExecutor pool(one_worker(1, policy::abort()));
  EXPECT_THROW(pool.set_rejected_execution_handler(nullptr), std::invalid_argument);
  pool.set_rejected_execution_handler([](Task task, RejectionContext& context) {
    Task oldest = context.take_oldest();
    Task empty;
    EXPECT_THROW((void)context.offer(empty, 0s), std::invalid_argument);
    EXPECT_TRUE(context.offer(task, 0s));
    EXPECT_FALSE(context.offer(oldest, 0s));
  });
  const Occupant occupant(pool);
  pool.execute([] {});
  EXPECT_TRUE(pool.remove(pool.execute([] {})));
}

TEST(Policy, TakingTheLastTaskTerminatesAPoolThatIsShutDown) {
  const auto queue = std::make_shared<HookedQueue>(1);
  ThreadPoolExecutor pool(
      {.core_pool_size = 0,
       .queue = queue,
       .rejection_handler = [](Task, RejectionContext& context) { context.take_oldest(); }});
  // The task is queued, and has no worker yet.
  queue->after_push = [&] {
    pool.shutdown();
    pool.execute([] {});
    EXPECT_TRUE(pool.is_terminated());
  };
  pool.execute([] {});
}

}  // namespace
}  // namespace lockstep::tests
