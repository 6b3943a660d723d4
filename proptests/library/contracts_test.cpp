// Small promises of docs/api.md, each of which a mutant could break with no other test failing.
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <optional>

#include "support.hpp"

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

TEST(Contracts, AStrandHasACoreSizeOfOne) {
  auto pool = fixed_thread_pool(3);
  EXPECT_EQ(AnyPool(Strand(pool)).core_pool_size(), 1U);
}

TEST(Contracts, AStrandSaysWhyItRefusesAndCountsIt) {
  auto pool = single_thread_executor();
  const Strand strand(pool, 1);
  const auto refusal = [&]() -> std::string {
    try {
      strand.execute([] {});
    } catch (const RejectedExecution& error) {
      return error.what();
    }
    return "";
  };
  const Occupant busy(pool);
  EXPECT_EQ(refusal(), "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "full", refusal());
  EXPECT_EQ(pool.rejected_task_count(), 1U);
  auto accepted = ready_future().then(strand, [] {});
  EXPECT_EQ(pool.rejected_task_count(), 1U);
  pool.shutdown();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "shut down", refusal());
  EXPECT_THROW(ready_future().then(strand, [] {}).get(), RejectedExecution);
  EXPECT_EQ(pool.rejected_task_count(), 3U);
}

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

TEST(Contracts, ParallelForFromOutsideAStrandRunsEveryItemAndThrowsItsError) {
  auto pool = fixed_thread_pool(2);
  const Strand strand(pool);
  int sum = 0;
  parallel_for(strand, 0, 100, [&](int i) { sum += i; });
  EXPECT_EQ(sum, 4950);
  const auto fails = [](int /*i*/) { throw std::range_error("item"); };
  EXPECT_THROW(parallel_for(strand, 0, 1, fails), std::range_error);
}

Future<void> await(Future<void> future) { co_await future; }

Future<bool> awaits_once_it_is_cancelled(Future<void> first, Future<void> second, Log& log) {
  try {
    co_await first;
    log.add("first");
    co_await second;
    log.add("second");
  } catch (const TaskCancelled&) {
    log.add("cancelled");
  }
  co_await ready_future();
  log.add("told once");
  co_return true;
}

TEST(Contracts, ACancelledCoroutineIsToldOnceEvenAtAFutureThatIsDone) {
  Log log;
  Promise<void> first;
  auto at_suspension = awaits_once_it_is_cancelled(first.future(), ready_future(), log);
  at_suspension.cancel();
  at_suspension.await_end();
  EXPECT_EQ(log.entries(), (Entries{"cancelled", "told once"}));

  Promise<void> start;
  std::optional<Future<bool>> self;
  const auto cancels_itself = [&]() -> Future<bool> {
    co_await start.future();
    if (self) self->cancel();
    EXPECT_THROW(co_await ready_future(), TaskCancelled);
    co_return true;
  };
  self = cancels_itself();
  start.set_value();
  EXPECT_TRUE(self && self->await_end(0s));
}

Future<void> runs_until_stopped(AnyPool pool, Gate& has_begun) {
  const std::stop_token stop = co_await this_stop_token();
  co_await resume_on(pool);
  has_begun.open();
  until([&] { return stop.stop_requested(); });
}

TEST(Contracts, ACoroutinesTokenFollowsItToAPool) {
  auto pool = single_thread_executor();
  Gate has_begun;
  auto running = runs_until_stopped(pool, has_begun);
  has_begun.wait();
  pool.shutdown_now();
  EXPECT_NO_THROW(running.get());
}

TEST(Contracts, ACoroutineThatCannotComeHomeIsCountedAsRejected) {
  auto pool = single_thread_executor();
  Promise<void> awaited;
  auto suspended = pool.submit([&] { return await(awaited.future()); }).get();
  pool.shutdown();
  pool.await_termination();
  awaited.set_value();
  EXPECT_THROW(suspended.get(), RejectedExecution);
  EXPECT_EQ(pool.rejected_task_count(), 1U);
}

TEST(Contracts, OnlyACoroutineWithNoFutureReportsItsError) {
  Log errors;
  Promise<void> awaited;
  {
    ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = errors.errors()});
    const auto throws = [&](const char* text) {
      return [&awaited, text]() -> Future<void> {
        co_await awaited.future();
        throw std::runtime_error(text);
      };
    };
    pool.execute(throws("unheard"));
    auto heard = pool.submit(throws("heard")).get();
    awaited.set_value();
    heard.wait();
    pool.wait_idle();
  }
  EXPECT_EQ(errors.entries(), Entries{"unheard"});
}

TEST(Contracts, ACancelledGroupSaysOnceThatItDroppedLaterSubtasks) {
  auto pool = single_thread_executor();
  TaskGroup group(pool);
  group.cancel();
  group.run([] {});
  EXPECT_NO_THROW(group.wait());
  group.run([] {});
  EXPECT_THROW(group.wait(), TaskCancelled);
  EXPECT_NO_THROW(group.wait());
}

TEST(Contracts, DiscardOldestPassesOverAStrandsTask) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 1, .rejection_handler = policy::discard_oldest()});
  const Strand strand(pool);
  Occupant busy(pool);
  auto of_strand = strand.submit([] { return 1; });
  auto oldest = pool.submit([] { return 2; });
  auto newest = pool.submit([] { return 3; });
  busy.release();
  EXPECT_EQ(of_strand.get(), 1);
  EXPECT_TRUE(oldest.is_cancelled());
  EXPECT_EQ(newest.get(), 3);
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
}

TEST(Contracts, EachCallInAForkedChildIsRefusedOrDoesNothing) {
  std::optional<ScheduledThreadPoolExecutor> pool(std::in_place, Options{.core_pool_size = 1});
  if (!pool) return;
  pool->submit([] {}).get();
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
    _exit(holds ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace lockstep::tests::contracts
