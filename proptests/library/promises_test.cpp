// Promises, and the futures that stand for others: and_then, with_timeout and when_all_succeed.
#include <atomic>

#include "support.hpp"

namespace lockstep::tests {
namespace {

std::exception_ptr out_of_range() { return std::make_exception_ptr(std::out_of_range("x")); }

Future<int> abandoned_future() { return Promise<int>().future(); }

TEST(Promises, TheFirstOfTwoThreadsWins) {
  const Promise<int> promise;
  bool other_won = false;
  std::jthread other([promise, &other_won] { other_won = promise.set_value(1); });
  const bool won = promise.set_value(2);
  other.join();
  EXPECT_NE(won, other_won);
  EXPECT_EQ(promise.future().get(), won ? 2 : 1);
}

TEST(Promises, ACallThatComesWhileTheValueIsMovedLosesAndFindsTheFutureDone) {
  struct Slow {
    explicit Slow(Gate& gate) {
      gate.open();
      let_others_run();
    }
  };
  for (const bool cancels : {false, true}) {
    const Promise<Slow> promise;
    Gate moving;
    const std::jthread giver([&] { EXPECT_TRUE(promise.set_value(moving)); });
    moving.wait();
    EXPECT_FALSE(cancels ? promise.future().cancel() : promise.set_exception(out_of_range()));
    EXPECT_NO_THROW(promise.future().get(0s));
  }
}

TEST(Promises, ReadyAndFailedFuturesAreDone) {
  EXPECT_EQ(*ready_future(std::make_unique<int>(3)).get(0s), 3);
  EXPECT_TRUE(ready_future().is_done());
  const auto failed = failed_future<int>(out_of_range());
  EXPECT_THROW(failed.get(0s), std::out_of_range);
  EXPECT_THROW(failed_future<int>(nullptr), std::invalid_argument);
}

TEST(Promises, TheLastCopyCancelsTheFutureAndCancellingSetsTheToken) {
  EXPECT_TRUE(abandoned_future().is_cancelled());
  Promise<int> promise;
  promise.future().cancel();
  EXPECT_TRUE(promise.stop_token().stop_requested());
  EXPECT_FALSE(promise.set_value(1));
  const auto moved = std::move(promise);
  EXPECT_THROW(promise.set_value(1), std::future_error);  // NOLINT(bugprone-use-after-move)
}

TEST(AndThen, GivesTheResultOfTheStepsFuture) {
  auto pool = fixed_thread_pool(1);
  const Promise<int> inner;
  const auto step = [&](int) { return inner.future(); };
  const Future<int> result = ready_future(1).and_then(pool, step);
  pool.wait_idle();
  EXPECT_FALSE(result.is_done());
  inner.set_value(5);
  EXPECT_EQ(result.get(), 5);
  EXPECT_EQ(inner.future().get(), 5);

  const auto failed = failed_future<int>(out_of_range()).and_then(pool, step);
  EXPECT_THROW(failed.get(), std::out_of_range);
  EXPECT_TRUE(abandoned_future().and_then(pool, step).is_cancelled());
}

TEST(AndThen, CancellingReachesTheStepOrItsFutureAndNotTheSource) {
  auto pool = fixed_thread_pool(1);
  const Promise<int> source;
  const Promise<int> inner;
  int steps = 0;
  const auto step = [&](int) { return ++steps, inner.future(); };
  source.future().and_then(pool, step).cancel();
  EXPECT_TRUE(source.set_value(1));
  const auto result = source.future().and_then(pool, step);
  pool.wait_idle();
  EXPECT_EQ(steps, 1);
  result.cancel();
  EXPECT_TRUE(inner.future().is_cancelled());
}

TEST(WithTimeout, CancelsWorkThatIsLateAndLeavesNoTimerOtherwise) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  const Promise<int> late;
  const auto timed_out = timers.with_timeout(late.future(), 1ms);
  EXPECT_THROW(timed_out.get(), TimeoutError);
  EXPECT_TRUE(late.stop_token().stop_requested());

  const Promise<int> prompt;
  const auto result = timers.with_timeout(prompt.future(), 1h);
  prompt.set_value(7);
  EXPECT_EQ(result.get(), 7);
  const Promise<int> unwanted;
  timers.with_timeout(unwanted.future(), 1h).cancel();
  EXPECT_TRUE(unwanted.future().is_cancelled());
  EXPECT_EQ(timers.queue_size(), 0U);
  EXPECT_EQ(timers.with_timeout(ready_future(8), 0s).get(), 8);
}

TEST(WithTimeout, ATimerThatThePoolFailsEndsTheWaitWithTheCause) {
  ScheduledThreadPoolExecutor timers(
      {.core_pool_size = 1,
       .error_handler = [](const std::exception_ptr&) {},
       .before_execute = [](const Task&) { throw std::domain_error("hook"); }});
  const Promise<int> work;
  EXPECT_THROW(timers.with_timeout(work.future(), 0s).get(), std::domain_error);
  EXPECT_THROW(work.future().get(), TaskCancelled);
}

TEST(WithTimeout, AValueThatRacesTheTimerIsGivenOrCancelledAndNeverLost) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  const Promise<int> work;
  const auto result = timers.with_timeout(work.future(), 0s);
  work.set_value(1);
  result.wait();
  if (work.future().is_cancelled()) {
    EXPECT_THROW(result.get(), TimeoutError);
  } else {
    EXPECT_EQ(result.get(), 1);
  }
}

TEST(WhenAllSucceed, EndsAtTheFirstFailureAndLeavesTheOthers) {
  const Promise<int> slow;
  const Promise<int> bad;
  const auto all = when_all_succeed(std::vector{slow.future(), ready_future(1), bad.future()});
  EXPECT_FALSE(all.is_done());
  bad.set_exception(out_of_range());
  EXPECT_THROW(all.get(0s), std::out_of_range);
  EXPECT_THROW(when_all_succeed(std::vector{slow.future(), abandoned_future()}).get(0s),
               TaskCancelled);
  EXPECT_TRUE(slow.set_value(2));
  EXPECT_EQ(when_all_succeed(slow.future(), ready_future(3)).get(0s), std::tuple(2, 3));
}

TEST(StopTokens, CancellingAStepSetsItsToken) {
  auto pool = fixed_thread_pool(1);
  Gate began;
  const auto source = ready_future(4);
  const auto step = source.then(pool, [&](const std::stop_token& stop, int value) {
    EXPECT_EQ(value, 4);
    began.open();
    wait_for_stop(stop);
  });
  began.wait();
  step.cancel();
  step.await_end();
  EXPECT_EQ(source.get(), 4);
  EXPECT_TRUE(ready_future()
                  .then(pool, [](const std::stop_token& stop) { return stop.stop_possible(); })
                  .get());
}

Future<void> note_stop(Future<void> go, bool asks_first, std::atomic<bool>& was_stopped) {
  std::stop_token stop;
  if (asks_first) stop = co_await this_stop_token();
  try {
    co_await go;
  } catch (const TaskCancelled&) {  // NOLINT(bugprone-empty-catch): the token says the same
  }
  if (!asks_first) stop = co_await this_stop_token();
  was_stopped = stop.stop_requested();
}

TEST(StopTokens, ACoroutineSeesItsCancellationWheneverItAsks) {
  for (const bool asks_first : {false, true}) {
    for (const bool request_stop : {false, true}) {
      const Promise<void> go;
      std::atomic<bool> was_stopped = !request_stop;
      note_stop(go.future(), asks_first, was_stopped).cancel(request_stop);
      go.set_value();
      EXPECT_EQ(was_stopped, request_stop);
    }
  }
}

TEST(Timers, EqualTimePointsRunInOrderAndNotEarly) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  Log log;
  const auto time = std::chrono::steady_clock::now() + 2ms;
  timers.schedule(log.task("a"), time);
  timers.schedule(log.task("b"), time).get();
  EXPECT_GE(std::chrono::steady_clock::now(), time);
  timers.schedule(log.task("c"), std::chrono::system_clock::time_point::min()).get();
  EXPECT_FALSE(
      timers.schedule(log.task("d"), std::chrono::steady_clock::time_point::max()).wait_for(1ms));
  EXPECT_EQ(log.entries(), (Entries{"a", "b", "c"}));
}

TEST(Timers, EqualTimesOfAnotherClockRunInOrder) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  std::vector<int> order;
  Occupant busy(timers);
  const auto time = std::chrono::system_clock::now() + 2ms;
  for (int i = 0; i < 20; ++i) timers.schedule([&order, i] { order.push_back(i); }, time);
  busy.release();
  timers.wait_idle();
  EXPECT_TRUE(order.size() == 20 && std::ranges::is_sorted(order));
}

// For ThreadSanitizer. The flag is relaxed, so that it orders nothing.
TEST(Futures, AnErrorMayBeReadAfterItsFutureIsGone) {
  std::atomic<bool> was_read = false;
  auto pool = single_thread_executor();
  auto future = pool.submit([] { throw std::range_error("thrown"); });
  pool.execute([&, last_owner = future] {
    until([&] { return was_read.load(std::memory_order_relaxed); });
  });
  try {
    std::exchange(future, {}).get();
  } catch (const std::range_error& error) {
    EXPECT_STREQ(error.what(), "thrown");
  }
  was_read.store(true, std::memory_order_relaxed);
}

TEST(Promises, AFutureOfNothingCanFail) {
  const Promise<void> promise;
  promise.set_exception(out_of_range());
  EXPECT_THROW(promise.future().get(), std::out_of_range);
}

TEST(AndThen, RefusesANullStepAndIsCancelledWithTheStepsFuture) {
  auto pool = single_thread_executor();
  Future<int> (*const nothing)(int) = nullptr;
  EXPECT_THROW(ready_future(1).and_then(pool, nothing), std::invalid_argument);
  const auto result = ready_future(1).and_then(pool, [](int) { return abandoned_future(); });
  result.wait();
  EXPECT_TRUE(result.is_cancelled());
}

TEST(Recover, IsToldOfTheCancellationOfATaskThatThenThrew) {
  auto pool = single_thread_executor();
  Gate began;
  const auto task = pool.submit([&](const std::stop_token& stop) -> bool {
    began.open();
    wait_for_stop(stop);
    throw std::out_of_range("late");
  });
  began.wait();
  task.cancel();
  task.await_end();
  const auto rethrow = [](const std::exception_ptr& error) -> bool {
    std::rethrow_exception(error);
  };
  EXPECT_THROW(task.recover(pool, rethrow).get(), TaskCancelled);
}

TEST(WhenAllSucceed, TwoFailuresThatRaceLeaveThePendingValueAlone) {
  const std::array<Promise<std::unique_ptr<int>>, 3> inputs{};
  const auto all = when_all_succeed(inputs[0].future(), inputs[1].future(), inputs[2].future());
  {
    const std::jthread other([&] { inputs[1].set_exception(out_of_range()); });
    inputs[2].set_exception(out_of_range());
  }
  EXPECT_THROW(all.get(), std::out_of_range);
  inputs[0].set_value(std::make_unique<int>(3));
  EXPECT_EQ(*inputs[0].future().get(), 3);
}

Future<void> wait_on_first_token(ThreadPoolExecutor& pool, Gate& asked) {
  co_await resume_on(pool);
  const std::stop_token first = co_await this_stop_token();
  co_await this_stop_token();
  asked.open();
  wait_for_stop(first);
}

TEST(StopTokens, ACoroutineHasOneTokenHoweverItsCancellationRacesWithAsking) {
  for (const bool waits : {false, true}) {
    Gate asked;
    auto pool = single_thread_executor();
    const auto coroutine = wait_on_first_token(pool, asked);
    if (waits) asked.wait();
    EXPECT_TRUE(coroutine.cancel());
    coroutine.await_end();
  }
}

template <class T>
Future<int> trace_id_after(Future<T> future) {
  co_await future;
  co_return trace_id;
}

TEST(Decorators, FollowACoroutineThatAwaitsAFutureWithNoTaskOfItsOwn) {
  ThreadPoolExecutor pool({.core_pool_size = 1,
                           .queue_capacity = 0,
                           .rejection_handler = policy::block(),
                           .decorator = carry_trace_id});
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  Occupant busy(pool);
  const auto step = ready_future(1).and_then(pool, [](int value) { return ready_future(value); });
  const auto limited = timers.with_timeout(Strand(pool).submit([] {}), 1h);
  const auto room = execute_when_room(pool, [] {});
  Strand(pool).execute([] {});
  trace_id = 7;
  const auto ids = when_all(trace_id_after(step), trace_id_after(limited), trace_id_after(room));
  trace_id = 0;
  busy.release();
  EXPECT_EQ(ids.get(), std::tuple(7, 7, 7));
}

TEST(Timers, AWorkerGoesBackToItsKeepAliveWhenTheLastTimerIsCancelled) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 0, .keep_alive = 1ms});
  const auto timer = timers.schedule([] {}, 1000h);
  let_others_run();
  timer.cancel();
  until([&] { return timers.pool_size() == 0; });
  EXPECT_EQ(timers.largest_pool_size(), 1U);
}

}  // namespace
}  // namespace lockstep::tests
