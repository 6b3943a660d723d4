// How far a cancellation or a time limit reaches, and where a coroutine goes on.
#include <atomic>

#include "support.hpp"

namespace lockstep::tests {
namespace {

class Limits : public testing::Test {
 protected:
  /// Work that has begun, and returns once it is asked to stop and `may_return` is open.
  Future<int> running_work() {
    Gate began;
    const auto work = pool.submit([&](const std::stop_token& stop) {
      began.open();
      wait_for_stop(stop);
      may_return.wait();
      return has_returned = true, 1;
    });
    began.wait();
    return work;
  }

  Gate may_return;
  std::atomic<bool> has_returned = false;
  ThreadPoolExecutor pool{{.core_pool_size = 2}};
  ScheduledThreadPoolExecutor timers{{.core_pool_size = 1}};
};

Future<int> pass_on(Future<int> source, std::shared_ptr<void> /*held*/ = {}) {
  co_return co_await source;
}

TEST_F(Limits, StopTheWorkBehindEveryKindOfFutureAndAwaitIt) {
  const auto same = [](int value) { return value; };
  const auto zero = [](const auto& /*ignored*/) { return 0; };
  const auto work = running_work();
  const Future<int> chain =
      when_all(pass_on(work.then(pool, same).recover(pool, zero))).then(pool, zero);
  const auto limited = timers.with_timeout(timers.with_timeout(when_any(chain), 1h), 0s);
  EXPECT_THROW(limited.get(), TimeoutError);
  EXPECT_TRUE(work.is_cancelled());
  EXPECT_FALSE(limited.await_end(0s));
  may_return.open();
  limited.await_end();
  EXPECT_TRUE(has_returned);
}

TEST_F(Limits, LeaveWorkThatSomethingElseWaitsFor) {
  const Occupant first(pool);
  Occupant second(pool);
  const auto same = [](int value) { return value; };
  const auto work = pool.submit([] { return 7; });
  const auto other = work.then(pool, same);
  EXPECT_THROW(timers.with_timeout(work.then(pool, same), 0s).get(), TimeoutError);
  second.release();
  EXPECT_EQ(other.get(), 7);
}

TEST_F(Limits, FreeACoroutineAndLeaveThePromiseThatItAwaits) {
  const Promise<int> shared;
  const auto held = std::make_shared<int>();
  timers.with_timeout(pass_on(shared.future(), held), 0s).await_end();
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_TRUE(shared.set_value(1));
}

TEST_F(Limits, HoldHoweverTheTimersEnd) {
  const std::array<Promise<int>, 2> work;
  const auto destroyed =
      ScheduledThreadPoolExecutor({.core_pool_size = 1}).with_timeout(work[0].future(), 1h);
  const auto drained = timers.with_timeout(work[1].future(), 1h);
  EXPECT_TRUE(timers.shutdown_now().empty());
  for (const auto& future : {destroyed, drained, work[0].future(), work[1].future()})
    EXPECT_TRUE(future.is_cancelled());
}

TEST_F(Limits, ThatAreRefusedLeaveTheValue) {
  timers.set_rejected_execution_handler(policy::discard());
  timers.shutdown();
  const Promise<std::unique_ptr<int>> work;
  EXPECT_THROW(timers.with_timeout(work.future(), 1h).get(), RejectedExecution);
  EXPECT_TRUE(work.set_value(std::make_unique<int>(7)));
  EXPECT_EQ(*work.future().get(), 7);
}

TEST_F(Limits, DoNotKeepACoroutineOnTheTimersThread) {
  auto one = single_thread_executor();
  const auto worker = one.submit([] { return std::this_thread::get_id(); }).get();
  const Promise<void> silent;
  const auto request = [&]() -> Future<std::thread::id> {
    const auto limited = timers.with_timeout(silent.future(), 1ms);
    try {
      co_await limited;
    } catch (const TimeoutError&) {
      co_return std::this_thread::get_id();
    }
    co_return {};
  };
  EXPECT_EQ(one.submit(request).get().get(), worker);
}

TEST(Cancelling, AnAndThenWhileItsStepRunsCancelsTheFutureThatTheStepGives) {
  Gate began;
  Gate cancelled;
  const Promise<int> inner;
  auto pool = single_thread_executor();
  const auto outer =
      ready_future().and_then(pool, [&] { return began.open(), cancelled.wait(), inner.future(); });
  began.wait();
  EXPECT_TRUE(outer.cancel());
  cancelled.open();
  outer.await_end();
  EXPECT_TRUE(inner.future().is_cancelled());
}

TEST(Cancelling, ByLosingThePromiseSetsItsToken) {
  EXPECT_TRUE(Promise<int>().stop_token().stop_possible());
  const std::stop_token token = Promise<int>().stop_token();
  EXPECT_TRUE(token.stop_requested());
}

TEST(Cancelling, ATaskMayNotAwaitItsOwnEnd) {
  const Promise<Future<void>> own;
  auto pool = single_thread_executor();
  const auto task = pool.submit([&] { own.future().get().await_end(); });
  own.set_value(task);
  EXPECT_THROW(task.get(), std::logic_error);
}

TEST(Coroutines, StayOnTheirStrand) {
  auto pool = fixed_thread_pool(2);
  const Strand strand(pool);
  const Promise<void> reply;
  Log log;
  const auto request = [&]() -> Future<void> {
    const auto awaited = reply.future();
    co_await awaited;
    log.add("resumed");
  };
  const auto coroutine = strand.submit(request).get();
  strand.execute([&] { reply.set_value(), let_others_run(), log.add("completed"); });
  coroutine.get();
  EXPECT_EQ(log.entries(), (Entries{"completed", "resumed"}));
}

Future<void> use_strand_after(Future<void> awaited, Strand strand) {
  co_await awaited;
  strand.submit([] {}).get();
}

TEST(Coroutines, DoNotHoldTheStrandThatTheyAwait) {
  auto pool = fixed_thread_pool(2);
  const Strand strand(pool);
  Gate gate;
  const Promise<void> promise;
  const auto first = strand.submit([&] { gate.wait(), promise.set_value(); });
  const auto both = when_all(use_strand_after(first, strand));
  gate.open();
  both.get();
  const Promise<void> other;
  const auto second = use_strand_after(other.future(), strand);
  strand.execute([&] { other.set_value(); });
  second.get();
  EXPECT_TRUE(first.is_done());
}

TEST(Coroutines, WithNoFutureToTellReportTheirErrors) {
  Log log;
  {
    ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = log.errors()});
    const auto fails = []() -> Future<void> {
      co_await failed_future<void>(std::make_exception_ptr(std::range_error("lost")));
    };
    pool.execute(fails);
    Strand(pool).execute(fails);
    TaskGroup(pool).run(fails);
  }
  EXPECT_EQ(log.entries(), Entries(3, "lost"));
}

TEST(Coroutines, AsStepsKeepTheirArguments) {
  auto pool = single_thread_executor();
  const Promise<void> go_on;
  const std::string text(100, 'x');
  const auto step = [&](const std::stop_token& stop, const std::string& value) -> Future<bool> {
    const auto awaited = go_on.future();
    co_await awaited;
    co_return value == text && !stop.stop_requested();
  };
  const auto result = ready_future(text).and_then(pool, step);
  pool.wait_idle();
  go_on.set_value();
  EXPECT_TRUE(result.get());
}

Future<void> hand_on(Future<void> own, Promise<void> next) {
  co_await own;
  next.set_value();
}

TEST(LongChains, OfPromisesUseConstantStack) {
  const Promise<void> first;
  auto last = first.future();
  for (int i = 0; i < 50'000; ++i) {
    const Promise<void> next;
    hand_on(std::exchange(last, next.future()), next);
  }
  first.set_value();
  EXPECT_TRUE(last.is_done());
}

}  // namespace
}  // namespace lockstep::tests
