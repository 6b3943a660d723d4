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

}  // namespace
}  // namespace lockstep::tests
