// Asio's handlers on a pool.
#include "asio_server.hpp"
#include "support.hpp"

namespace lockstep::tests {
namespace {

asio::awaitable<void> heartbeat(std::chrono::microseconds period) {
  asio::steady_timer timer(co_await asio::this_coro::executor);
  for (;;) {
    timer.expires_after(period);
    co_await timer.async_wait(asio::use_awaitable);
  }
}

TEST(Asio, AContextMayEndWhileItsTimersFire) {
  auto pool = fixed_thread_pool(2);
  const auto held = std::make_shared<int>();
  for (int round = 0; round < 100; ++round) {
    const auto before = pool.completed_task_count();
    AsioContext context(pool);
    for (int i = 0; i < 50; ++i)
      asio::co_spawn(context, heartbeat(i * 2us), [held](const std::exception_ptr&) {});
    until([&] { return pool.completed_task_count() > before + 200; });
  }
  EXPECT_EQ(held.use_count(), 1);
}

TEST(Asio, AServerHoldsUnderEachPolicy) {
  for (const RejectionHandler& policy : every_policy()) {
    for (int round = 0; round < 10; ++round) EXPECT_TRUE(serves_under(policy, 50));
  }
}

TEST(Asio, AContextDestroysNoHandlerWhileAnotherRuns) {
  auto pool = single_thread_executor();
  std::atomic<bool> is_running = false;
  Gate began;
  AsioContext context(pool);
  asio::post(context,
             [&] { is_running = true, began.open(), let_others_run(), is_running = false; });
  asio::post(context, [held = on_destruction([&] { EXPECT_FALSE(is_running); })] {});
  began.wait();
}

TEST(Asio, AContextWaitsForTheLastOfTwoRunningHandlers) {
  auto pool = fixed_thread_pool(2);
  std::atomic<bool> is_running = false;
  Gate both_began;
  AsioContext context(pool);
  asio::post(context, [&, owner = gettid()] {
    is_running = true;
    until([&] { return pool.completed_task_count() > 0; });
    until([&] { return is_asleep(owner); });
    is_running = false;
  });
  asio::post(context, [&, executor = context.get_executor()] {
    until([&] { return is_running.load(); });
    both_began.open();
    // Once the context's destructor waits, a new handler adds nothing to the pool's queue.
    until([&] {
      const std::size_t queued = pool.queue_size();
      asio::post(executor, [held = on_destruction([&] { EXPECT_FALSE(is_running); })] {});
      return pool.queue_size() == queued;
    });
  });
  both_began.wait();
}

TEST(Asio, AHandlerThatEndsBeforePostReturnsIsNotReportedAsLost) {
  Log log;
  const auto queue = std::make_shared<HookedQueue>(1);
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = queue, .error_handler = log.errors()});
  Occupant busy(pool);
  queue->after_push = [&] {
    busy.release();
    until([&] { return pool.completed_task_count() == 2; });
  };
  AsioContext context(pool);
  asio::post(context, log.task("ran"));
  EXPECT_EQ(log.entries(), Entries{"ran"});
}

TEST(Asio, AHandlerThatAnotherPostsAfterAShutdownIsDestroyedAndReported) {
  Log log;
  ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = log.errors()});
  AsioContext context(pool);
  asio::post(context, [&] { pool.shutdown(), asio::post(context, log.task("ran")); });
  pool.await_termination();
  EXPECT_EQ(log.entries(), Entries{"task rejected: the pool is shut down"});
}

TEST(Asio, TheErrorHandlerHearsOnceThatNoThreadStarts) {
  Log log;
  const auto factory = [](std::uint64_t number) {
    return number > 10 ? std::optional(ThreadSetup()) : std::nullopt;
  };
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .thread_factory = factory, .error_handler = log.errors()});
  Gate ran;
  AsioContext context(pool);
  asio::post(context, [&] { ran.open(); });
  ran.wait();
  EXPECT_EQ(log.entries().size(), 1U);
}

TEST(Asio, WhatAHandlerThrowsAfterAHookDidIsReportedToo) {
  Log log;
  ThreadPoolExecutor pool({.core_pool_size = 1,
                           .error_handler = log.errors(),
                           .before_execute = [](const Task&) { throw std::range_error("hook"); }});
  AsioContext context(pool);
  asio::post(context, [] { throw std::range_error("handler"); });
  finish(pool);
  EXPECT_EQ(log.entries(), (Entries{"handler", "hook"}));
}

TEST(Asio, AHandlerRunsThoughItsDecoratorThrows) {
  Log log;
  ThreadPoolExecutor pool({.error_handler = log.errors(), .decorator = [](Task /*task*/) -> Task {
                             throw std::range_error("decorator");
                           }});
  Gate ran;
  AsioContext context(pool);
  asio::steady_timer timer(context, 1ms);
  timer.async_wait([&](const asio::error_code& /*none*/) { ran.open(); });
  ran.wait();
  EXPECT_EQ(log.entries(), Entries{"decorator"});
}

}  // namespace
}  // namespace lockstep::tests
