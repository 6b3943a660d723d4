// Small promises of docs/api.md about futures, each of which a mutant could break.
#include <pthread.h>

#include <optional>

#include "../support.hpp"

namespace lockstep::tests::contracts {
namespace {

TEST(Contracts, RecoverGetsTheErrorAndLeavesAValueToOthers) {
  auto pool = single_thread_executor();
  const auto describe = [](const std::exception_ptr& error) { return detail::describe(error); };
  auto failed = failed_future<std::string>(std::make_exception_ptr(std::runtime_error("own")));
  EXPECT_EQ(failed.recover(pool, describe).get(), "own");
  auto fine = ready_future(std::string("kept"));
  auto recovered = fine.recover(pool, describe);
  EXPECT_EQ(fine.get(), "kept");
  EXPECT_EQ(recovered.get(), "kept");
}

TEST(Contracts, WithTimeoutLeavesAValueToOthers) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  Promise<std::string> promise;
  auto limited = timers.with_timeout(promise.future(), 1h);
  promise.set_value("kept");
  EXPECT_EQ(promise.future().get(), "kept");
  EXPECT_EQ(limited.get(), "kept");
}

TEST(Contracts, AContinuationLetsGoOfItsSourceAndItsCaptures) {
  auto pool = single_thread_executor();
  auto value = std::make_shared<int>();
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> of_source = value;
  const std::weak_ptr<int> of_callable = captured;
  const Promise<void> inner;
  auto outer = ready_future(std::move(value))
                   .and_then(pool, [&inner, captured = std::move(captured)](const auto& /*read*/) {
                     return inner.future();
                   });
  pool.wait_idle();
  EXPECT_TRUE(of_source.expired());
  EXPECT_TRUE(of_callable.expired());
  EXPECT_FALSE(outer.is_done());
}

TEST(Contracts, CancellingAndThenBeforeItsSourceIsDoneEndsIt) {
  auto pool = single_thread_executor();
  const Promise<void> source;
  auto outer = source.future().and_then(pool, [] { return ready_future(); });
  outer.cancel();
  EXPECT_TRUE(outer.await_end(0s));
}

TEST(Contracts, AContinuationThatIsDueAfterAShutdownIsRefusedEvenOnAWorker) {
  for (const bool is_strand : {false, true}) {
    auto pool = single_thread_executor();
    const AnyPool target = is_strand ? AnyPool(Strand(pool)) : AnyPool(pool);
    Occupant busy(pool);
    auto next = target.submit([&] { pool.shutdown(); }).then(target, [] {});
    busy.release();
    EXPECT_THROW(next.get(), RejectedExecution) << is_strand;
  }
}

TEST(Contracts, AContinuationForAPoolThatIsGoneIsRefusedThoughItHadADecorator) {
  const AnyPool gone = ThreadPoolExecutor({.core_pool_size = 1, .decorator = carry_trace_id});
  EXPECT_THROW(ready_future().then(gone, [] {}).get(), RejectedExecution);
}

TEST(Contracts, AContinuationThatNeverRunsLetsGoOfItsSourceAndItsDecorator) {
  const auto held = std::make_shared<int>();
  const auto decorate = [&](Task task) -> Task {
    return [held, task = std::move(task)]() mutable { task(); };
  };
  ThreadPoolExecutor pool({.core_pool_size = 1, .decorator = decorate});
  const auto error = std::make_exception_ptr(held);
  const long before = held.use_count();
  auto failed = failed_future<void>(error).then(pool, [] {});
  EXPECT_EQ(held.use_count(), before);
  const Occupant busy(pool);
  auto cancelled = ready_future(held).then(pool, [](const auto& /*value*/) {});
  const long while_queued = held.use_count();
  cancelled.cancel();
  EXPECT_EQ(held.use_count(), while_queued - 1);
}

TEST(Contracts, WhatACancelledTaskThrowsDoesNotReachAContinuation) {
  auto pool = single_thread_executor();
  Gate began;
  auto source = pool.submit([&](const std::stop_token& stop) {
    began.open(), wait_for_stop(stop);
    throw std::range_error("unused");
  });
  began.wait();
  source.cancel();
  source.await_end();
  EXPECT_TRUE(source.then(pool, [] {}).is_cancelled());
}

TEST(Contracts, ContinuationsKeepTheirOrderWhenOneIsCancelled) {
  auto pool = single_thread_executor();
  Log log;
  const Promise<void> source;
  source.future().then(pool, log.task("first"));
  const auto second = source.future().then(pool, log.task("second"));
  source.future().then(pool, log.task("third"));
  second.cancel();
  source.set_value();
  pool.wait_idle();
  EXPECT_EQ(log.entries(), (Entries{"first", "third"}));
}

TEST(Contracts, AContinuationThatIsCancelledAsItIsQueuedLeavesTheQueue) {
  const auto queue = std::make_shared<HookedQueue>(10);
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = queue, .remove_on_cancel = true});
  const Occupant busy(pool);
  const Promise<void> source;
  auto next = source.future().then(pool, [] {});
  queue->after_push = [&] { next.cancel(); };
  source.set_value();
  EXPECT_EQ(pool.queue_size(), 0U);
}

TEST(Contracts, AContinuationOutlivesAHookThatEndsItsWorkersThread) {
  for (const bool shuts_down : {false, true}) {
    std::atomic<bool> is_first = true;
    std::optional<ThreadPoolExecutor> pool;
    const auto ends_thread = [&](const auto&...) {
      if (!is_first.exchange(false)) return;
      if (shuts_down) pool.value().shutdown();
      pthread_exit(nullptr);
    };
    auto& made = pool.emplace(Options{
        .core_pool_size = 1, .error_handler = [](const auto&) {}, .after_execute = ends_thread});
    Gate chained;
    auto next = made.submit([&] { chained.wait(); }).then(made, [] { return 1; });
    chained.open();
    if (shuts_down) {
      EXPECT_THROW(next.get(), RejectedExecution);
    } else {
      EXPECT_EQ(next.get(), 1);
    }
    finish(made);
  }
}

/// Ends as `last` does, after so many rounds. `kept` gets the future of each round.
Future<int> loop(AnyPool pool, int rounds, Future<int> last, std::vector<Future<int>>* kept) {
  if (rounds == 0) return last;
  auto round =
      pool.submit([] {}).and_then(pool, [=] { return loop(pool, rounds - 1, last, kept); });
  if (kept != nullptr) kept->push_back(round);
  return round;
}

TEST(Contracts, ALoopOfAndThenEndsAsItsLastRoundDoes) {
  auto pool = single_thread_executor();
  for (const bool keeps_rounds : {false, true}) {
    for (const int done_at : {0, 1, 2}) {
      const Promise<int> last;
      std::vector<Future<int>> rounds;
      if (done_at == 0) last.set_value(7);
      Occupant busy(pool);
      auto whole = loop(pool, 5, last.future(), keeps_rounds ? &rounds : nullptr);
      busy.release();
      pool.wait_idle();
      if (done_at == 2) {
        whole.cancel();
        whole.await_end();
        EXPECT_TRUE(last.future().is_cancelled());
        EXPECT_TRUE(std::ranges::all_of(rounds, &Future<int>::is_cancelled));
        continue;
      }
      last.set_value(7);
      EXPECT_EQ(whole.read(), 7);
      for (const auto& round : rounds) EXPECT_EQ(round.get(), 7);
    }
  }
}

TEST(Contracts, OnlyATimeLimitPassesBehindTheFutureThatAndThenFollows) {
  auto pool = single_thread_executor();
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  for (const bool has_limit : {false, true}) {
    const Promise<void> behind;
    const std::stop_token stop = behind.stop_token();
    auto outer = ready_future().and_then(pool, [&] { return behind.future().then(pool, [] {}); });
    pool.wait_idle();
    has_limit ? timers.with_timeout(outer, 1ms).wait() : void(outer.cancel());
    outer.await_end();
    EXPECT_EQ(stop.stop_requested(), has_limit);
  }
}

TEST(Contracts, AndThenAndAJoinLetGoOfWhatTheyFollowed) {
  auto pool = single_thread_executor();
  const auto held = std::make_shared<int>();
  auto any = when_any(ready_future(held));
  auto followed = ready_future().and_then(pool, [&] { return ready_future(held); });
  pool.wait_idle();
  followed.get();
  EXPECT_EQ(held.use_count(), 1);
}

TEST(Contracts, AnEmptyFutureIsAnErrorOnlyWhereItIsFollowed) {
  Log errors;
  ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = errors.errors()});
  const auto gives_empty = [] { return Future<void>(); };
  EXPECT_THROW(ready_future().and_then(pool, gives_empty).get(), std::future_error);
  pool.execute(gives_empty);
  finish(pool);
  EXPECT_EQ(errors.entries(), Entries());
}

TEST(Contracts, WorkThatIsDoneNeedsNoTimer) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  timers.shutdown();
  EXPECT_EQ(timers.with_timeout(ready_future(3), 1h).get(), 3);
}

TEST(Contracts, AReturnedTaskRunsOnceHoweverOftenItIsCalled) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  int runs = 0;
  std::vector<Task> returned;
  auto future = pool.submit([&] { ++runs, returned.front()(); });
  returned = pool.shutdown_now();
  returned.front()();
  returned.front()();
  EXPECT_EQ(runs, 1);
  EXPECT_NO_THROW(future.get());
  EXPECT_FALSE(returned.front().is_cancelled());
}

TEST(Contracts, APromiseThatWasMovedFromCanBeCopied) {
  std::array<Promise<int>, 2> promises;
  promises[1] = std::move(promises[0]);
  const std::array copies = promises;
  EXPECT_THROW((void)copies[0].future(), std::future_error);
  EXPECT_TRUE(copies[1].set_value(1));
}

TEST(Contracts, AValueThatEndsItsThreadCancelsThePromise) {
  struct EndsThread {
    explicit EndsThread(int /*unused*/) { pthread_exit(nullptr); }
  };
  const Promise<EndsThread> promise;
  std::jthread([&] { promise.set_value(1); }).join();
  EXPECT_TRUE(promise.future().is_cancelled());
}

}  // namespace
}  // namespace lockstep::tests::contracts
