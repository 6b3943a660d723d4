#include "support.hpp"

namespace lockstep::tests {
namespace {

using Callables = std::vector<std::function<int(std::stop_token)>>;

int fails(const std::stop_token& /*stop*/) { throw std::domain_error("no"); }
int two(const std::stop_token& /*stop*/) { return 2; }
int endless(const std::stop_token& stop) {
  wait_for_stop(stop);
  return 0;
}

TEST(Future, CarriesValuesAndExceptions) {
  auto pool = fixed_thread_pool(2);
  const auto moved = pool.submit([] { return std::make_unique<int>(4); });
  EXPECT_EQ(*moved.get(), 4);
  EXPECT_THROW(moved.get(), std::future_error);
  EXPECT_NO_THROW(pool.submit([] {}).get());
  EXPECT_THROW(pool.submit(fails).get(), std::domain_error);
  EXPECT_THROW(Future<int>().get(), std::future_error);
}

TEST(Future, TimesOut) {
  auto pool = single_thread_executor();
  Occupant occupant(pool);
  const auto future = pool.submit(two);
  EXPECT_FALSE(future.wait_for(1ms));
  EXPECT_THROW(future.get(1ms), TimeoutError);
  occupant.release();
  EXPECT_EQ(future.get(), 2);
  EXPECT_FALSE(future.cancel());
}

TEST(Future, CancelStopsItsOwnTaskAndNotTheNext) {
  Gate running;
  auto pool = single_thread_executor();
  const auto first = pool.submit([&](const std::stop_token& stop) {
    running.open();
    wait_for_stop(stop);
  });
  const auto next = pool.submit([](const std::stop_token& stop) { return stop.stop_requested(); });
  running.wait();
  EXPECT_TRUE(first.cancel());
  EXPECT_THROW(first.get(), TaskCancelled);
  EXPECT_FALSE(next.get());
}

TEST(Future, CancelWithoutAStopRequestLetsTheTaskFinish) {
  Gate running;
  Gate go_on;
  bool stopped = true;
  auto pool = single_thread_executor();
  const auto future = pool.submit([&](const std::stop_token& stop) {
    running.open();
    go_on.wait();
    stopped = stop.stop_requested();
  });
  running.wait();
  EXPECT_TRUE(future.cancel(/*request_stop=*/false));
  EXPECT_TRUE(future.is_cancelled());
  go_on.open();
  finish(pool);
  EXPECT_FALSE(stopped);
}

TEST(Future, PurgeRemovesTheCancelled) {
  auto pool = single_thread_executor();
  const Occupant occupant(pool);
  for (int i = 0; i < 1000; ++i) {
    if (const auto future = pool.submit(two); i % 4 != 0) future.cancel();
  }
  EXPECT_EQ(pool.purge(), 750U);
  EXPECT_EQ(pool.queue_size(), 250U);
}

TEST(Invoke, AllWaitsForEveryTask) {
  auto pool = fixed_thread_pool(2);
  const auto futures = pool.invoke_all(Callables{two, fails});
  EXPECT_TRUE(futures[0].is_done() && futures[1].is_done());
  EXPECT_EQ(futures[0].get(), 2);
  EXPECT_THROW(futures[1].get(), std::domain_error);
  EXPECT_TRUE(pool.invoke_all(Callables{endless}, 1ms)[0].is_cancelled());
}

TEST(Invoke, AnyGivesTheFirstSuccessAndCancelsTheRest) {
  auto pool = fixed_thread_pool(3);
  EXPECT_EQ(pool.invoke_any(Callables{endless, fails, two}), 2);
  EXPECT_THROW(pool.invoke_any(Callables{fails, fails}), std::domain_error);
  EXPECT_THROW(pool.invoke_any(Callables{endless}, 1ms), TimeoutError);
  EXPECT_THROW(pool.invoke_any(Callables{}), std::invalid_argument);
}

TEST(Invoke, AnySubmitsNothingAfterASuccess) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 0, .rejection_handler = policy::caller_runs()});
  const Occupant occupant(pool);
  int runs = 0;
  EXPECT_EQ(pool.invoke_any(Callables(100, [&](const std::stop_token&) { return ++runs; })), 1);
  EXPECT_EQ(runs, 1);
}

TEST(Invoke, NeitherWaitsForRoomPastItsDeadline) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 1, .rejection_handler = policy::block()});
  const Occupant occupant(pool);
  EXPECT_THROW(pool.invoke_any(Callables(5, two), 1ms), TimeoutError);
  const auto futures = pool.invoke_all(Callables(5, two), 1ms);
  ASSERT_EQ(futures.size(), 5U);
  for (const auto& future : futures) EXPECT_TRUE(future.is_cancelled());
}

TEST(Invoke, SubmitsNothingOnceItsTimeIsUp) {
  auto pool = single_thread_executor();
  EXPECT_TRUE(pool.invoke_all(Callables{two}, 0s).at(0).is_cancelled());
  EXPECT_THROW(pool.invoke_any(Callables{two}, 0s), TimeoutError);
  EXPECT_EQ(pool.largest_pool_size(), 0U);
  EXPECT_THROW(pool.invoke_any(Callables{nullptr}), std::invalid_argument);
}

TEST(Invoke, ARejectionIsThrownAndCancelsTheTasksBeforeIt) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue_capacity = 1});
  const Occupant occupant(pool);
  EXPECT_THROW(pool.invoke_all(Callables{two, two}, 1h), RejectedExecution);
  EXPECT_EQ(pool.purge(), 1U);
}

TEST(Invoke, AResultThatCannotBeStoredIsNoSuccess) {
  struct Fragile {
    explicit Fragile(bool will_break) : breaks(will_break) {}
    Fragile(Fragile&& other) noexcept(false) : breaks(other.breaks) {
      if (breaks) throw std::domain_error("moved");
    }
    bool breaks;
  };
  const std::vector<std::function<Fragile()>> tasks{[] { return Fragile(true); },
                                                    [] { return Fragile(false); }};
  EXPECT_FALSE(single_thread_executor().invoke_any(tasks).breaks);
}

#ifdef __linux__
TEST(Future, WaitReturnsOnlyWhenItIsDone) {
  auto pool = single_thread_executor();
  const auto future =
      pool.submit([waiter = gettid()] { until([=] { return is_asleep(waiter); }); });
  future.wait();
  EXPECT_TRUE(future.is_done());
}
#endif

TEST(Future, ADrainedTaskSeesTheTokenThatItIsRunWith) {
  auto pool = single_thread_executor();
  const Occupant occupant(pool);
  const auto future =
      pool.submit([](const std::stop_token& stop) { return stop.stop_requested(); });
  std::stop_source source;
  source.request_stop();
  pool.shutdown_now().at(0)(source.get_token());
  EXPECT_TRUE(future.get());
}

TEST(Future, ComesFromAFunctionPointer) {
  EXPECT_EQ(single_thread_executor().submit(&two).get(), 2);
  EXPECT_THROW(Task()(), std::bad_function_call);
}

TEST(Futures, AStopRequestFindsTheFutureCancelled) {
  auto pool = single_thread_executor();
  Occupant busy(pool);
  Future<void> future;
  Gate entered;
  future = pool.submit([&](const std::stop_token& stop) {
    const std::stop_callback check(stop, [&] { EXPECT_TRUE(future.is_cancelled()); });
    entered.open();
    wait_for_stop(stop);
  });
  busy.release();
  entered.wait();
  future.cancel();
  future.await_end();
}

TEST(Futures, ATaskThatNeverRunsEndsOnlyWhenItsCapturesAreGone) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  for (const bool is_removed : {false, true}) {
    Future<void> future;
    future = pool.submit([held = on_destruction([&] { EXPECT_FALSE(future.await_end(0s)); })] {});
    is_removed ? pool.remove(future.handle()) : future.cancel();
    EXPECT_TRUE(future.await_end(0s));
  }
}

TEST(Futures, InvokeAnyPrefersASuccessToALimitThatPassedDuringItsCall) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 0, .rejection_handler = policy::caller_runs()});
  const Occupant busy(pool);
  std::stop_source stop;
  const auto succeeds = [&] { return stop.request_stop(), 1; };
  EXPECT_EQ(pool.invoke_any(std::vector{succeeds, succeeds}, stop.get_token()), 1);
}

}  // namespace
}  // namespace lockstep::tests
