// Waits that end at a time point or a stop request, and cancelling that finishes.
#include <atomic>
#include <functional>

#include "support.hpp"

namespace lockstep::tests {
namespace {

/// Calls `wait` with limits that have passed, that pass soon, and that another thread stops.
void with_each_limit(const std::function<void(const WaitLimit&, bool is_stop)>& wait) {
  wait(std::chrono::steady_clock::time_point::min(), false);
  wait(std::chrono::system_clock::now() + 1ms, false);
  for (const bool has_time : {false, true}) {
    std::stop_source stop;
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(1ms);
      stop.request_stop();
    });
    using Hours = std::chrono::sys_time<std::chrono::hours>;
    wait(has_time ? WaitLimit(Hours::max(), stop.get_token()) : stop.get_token(), true);
  }
}

TEST(Waits, EachOnAFutureEndsAtItsLimit) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  const auto future = pool.submit([] { return 1; });
  with_each_limit([&](const WaitLimit& limit, bool) { EXPECT_FALSE(future.wait(limit)); });
  with_each_limit([&](const WaitLimit& limit, bool) { EXPECT_FALSE(future.await_end(limit)); });
  with_each_limit([&](const WaitLimit& limit, bool is_stop) {
    if (is_stop) {
      EXPECT_THROW(future.get(limit), WaitStopped);
    } else {
      EXPECT_THROW(future.read(limit), TimeoutError);
    }
  });
}

TEST(Waits, EachOnAPoolEndsAtItsLimit) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 0, .rejection_handler = policy::block()});
  const Occupant busy(pool);
  const std::vector<std::function<int()>> one{[] { return 1; }};
  with_each_limit(
      [&](const WaitLimit& limit, bool) { EXPECT_FALSE(pool.await_termination(limit)); });
  with_each_limit([&](const WaitLimit& limit, bool) { EXPECT_FALSE(pool.wait_idle(limit)); });
  with_each_limit(
      [&](const WaitLimit& limit, bool) { EXPECT_FALSE(pool.try_execute([] {}, limit)); });
  with_each_limit([&](const WaitLimit& limit, bool) {
    EXPECT_TRUE(pool.invoke_all(one, limit)[0].is_cancelled());
  });
  with_each_limit([&](const WaitLimit& limit, bool) {
    pool.set_rejected_execution_handler(policy::block(limit));
    EXPECT_THROW(pool.execute([] {}), RejectedExecution);
  });
}

TEST(Waits, InvokeEndsAtItsLimitWhileItsTasksAreQueued) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  const std::vector<std::function<int()>> one{[] { return 1; }};
  with_each_limit([&](const WaitLimit& limit, bool is_stop) {
    if (is_stop) {
      EXPECT_THROW(pool.invoke_any(one, limit), WaitStopped);
    } else {
      EXPECT_THROW(pool.invoke_any(one, limit), TimeoutError);
    }
  });
  with_each_limit([&](const WaitLimit& limit, bool) {
    EXPECT_TRUE(pool.invoke_all(one, limit)[0].is_cancelled());
  });
}

TEST(Waits, ATaskThatWaitsForAQueuedOneLetsAStoppedPoolTerminate) {
  auto pool = single_thread_executor();
  Gate queued;
  const auto outer = pool.submit([&](const std::stop_token& stop) {
    const auto inner = pool.submit([] {});
    queued.open();
    inner.get(stop);
  });
  queued.wait();
  const std::vector<Task> kept = pool.shutdown_now();
  EXPECT_TRUE(pool.await_termination());
  EXPECT_THROW(outer.get(), WaitStopped);
}

TEST(Waits, AwaitEndOutlastsACancelledTask) {
  auto pool = single_thread_executor();
  Gate entered;
  Gate gate;
  bool returned = false;
  const auto future = pool.submit([&] {
    entered.open();
    gate.wait();
    returned = true;
  });
  entered.wait();
  future.cancel();
  EXPECT_TRUE(future.is_done());
  EXPECT_FALSE(future.await_end(0s));
  gate.open();
  EXPECT_TRUE(future.await_end());
  EXPECT_TRUE(returned && future.is_cancelled());
}

TEST(Waits, InvokeAnyCanOutlastItsLosers) {
  auto pool = fixed_thread_pool(2);
  Gate entered;
  bool loser_returned = false;
  const std::vector<std::function<int(std::stop_token)>> tasks{
      [&](const std::stop_token& stop) {
        entered.open();
        wait_for_stop(stop);
        std::this_thread::sleep_for(1ms);
        loser_returned = true;
        return 0;
      },
      [&](const std::stop_token&) { return entered.wait(), 1; }};
  EXPECT_EQ(pool.invoke_any(tasks, {}, Losers::are_awaited), 1);
  EXPECT_TRUE(loser_returned);
}

TEST(Waits, InvokeAnyLeavesItsLosersRunningUnlessAsked) {
  Gate entered;
  Gate gate;
  auto pool = fixed_thread_pool(2);
  const std::vector<std::function<int()>> tasks{[&] { return entered.open(), gate.wait(), 0; },
                                                [&] { return entered.wait(), 1; }};
  EXPECT_EQ(pool.invoke_any(tasks), 1);
  gate.open();
}

TEST(Waits, CancellingFreesCapturesAndIfAskedThePlace) {
  for (const bool removes : {false, true}) {
    ThreadPoolExecutor pool(
        {.core_pool_size = 1, .queue_capacity = 4, .remove_on_cancel = removes});
    const auto done = pool.submit([] {});
    done.wait();
    const Occupant busy(pool);
    const auto held = std::make_shared<int>();
    pool.submit([held] {}).cancel();
    done.then(pool, [held] {}).cancel();
    pool.invoke_all(std::vector{[held] {}}, 1ms);
    EXPECT_EQ(held.use_count(), 1);
    EXPECT_EQ(pool.queue_size() == 0, removes);
  }
}

}  // namespace
}  // namespace lockstep::tests
