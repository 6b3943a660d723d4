// What shares a pool with other work: strands, cancelled groups, AnyPool and execute_when_room.
#include <atomic>

#include "support.hpp"

namespace lockstep::tests {
namespace {

TEST(Strands, RunTasksOneAtATimeAndInEachCallersOrder) {
  ThreadPoolExecutor pool({.core_pool_size = 2, .queue_capacity = 0});
  const Strand strand(pool);
  std::array<std::vector<int>, 2> seen;  // With no lock: the strand is the lock.
  int total = 0;
  const auto give = [&](std::size_t caller) {
    for (int i = 0; i < 3; ++i)
      strand.execute([&, caller, i] { seen[caller].push_back(i), ++total; });
  };
  {
    const std::jthread other(give, 0);
    give(1);
  }
  EXPECT_EQ(strand.submit([&] { return total; }).get(), 6);
  for (const auto& order : seen) EXPECT_EQ(order, (std::vector{0, 1, 2}));
}

TEST(Strands, LetOtherWorkInAndGoOnAfterAnError) {
  Log log;
  ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = log.errors()});
  Occupant occupant(pool);
  {
    const Strand strand(pool);
    strand.execute([] { throw std::runtime_error("thrown"); });
    strand.execute(log.task("second"));
    EXPECT_THROW(strand.execute({}), std::invalid_argument);
  }
  pool.execute(log.task("other"));
  occupant.release();
  pool.wait_idle();
  EXPECT_EQ(log.entries(), (Entries{"thrown", "other", "second"}));
}

TEST(Strands, FinishAcceptedTasksAfterShutdownAndRefuseNewOnes) {
  auto pool = fixed_thread_pool(1);
  Log log;
  const Strand strand(pool);
  Occupant occupant(pool);
  strand.execute(log.task("a"));
  strand.execute(log.task("b"));
  pool.shutdown();
  EXPECT_THROW(strand.execute(log.task("late")), RejectedExecution);
  occupant.release();
  finish(pool);
  EXPECT_EQ(log.entries(), (Entries{"a", "b"}));
}

TEST(Strands, ShutdownNowStopsTheRunningTaskAndCancelsTheRest) {
  auto pool = fixed_thread_pool(1);
  const Strand running(pool);
  const Strand queued(pool);
  Gate began;
  running.execute([&](const std::stop_token& stop) { began.open(), wait_for_stop(stop); });
  began.wait();
  const auto nothing = [] {};
  const std::array futures{running.submit(nothing), queued.submit(nothing), queued.submit(nothing)};
  pool.shutdown_now();
  finish(pool);
  for (const auto& future : futures) EXPECT_TRUE(future.is_cancelled());
}

TEST(Strands, AFailedStartFailsEveryTaskAndTheStrandGoesOn) {
  std::atomic<bool> has_threads = false;
  std::optional<Strand> strand;
  Future<void> second;
  const auto nothing = [] {};
  ThreadPoolExecutor pool({.core_pool_size = 0, .thread_factory = [&](std::uint64_t) {
                             if (!second.valid()) second = strand->submit(nothing);
                             return has_threads ? std::optional(ThreadSetup()) : std::nullopt;
                           }});
  strand.emplace(pool);
  EXPECT_THROW(strand->submit(nothing), ThreadStartError);
  EXPECT_THROW(second.get(0s), ThreadStartError);
  has_threads = true;
  strand->submit(nothing).get();
}

TEST(CancelledGroups, DropWhatHasNotBegunAndStopWhatHas) {
  auto pool = fixed_thread_pool(1);
  Log log;
  TaskGroup group(pool);
  Gate began;
  group.run([&](const std::stop_token& stop) { began.open(), wait_for_stop(stop); });
  began.wait();
  group.run(log.task("queued"));
  group.cancel();
  group.run(log.task("later"));
  EXPECT_EQ(pool.queue_size(), 0U);
  EXPECT_TRUE(group.wait());
  EXPECT_EQ(log.entries(), Entries());
  EXPECT_FALSE(
      pool.submit([](const std::stop_token& stop) { return stop.stop_requested(); }).get());
}

TEST(CancelledGroups, TheFirstErrorCancelsTheRestAndIsTheOneThrown) {
  auto pool = fixed_thread_pool(1);
  TaskGroup group(pool, OnError::cancel);
  Gate began;
  group.run([&](const std::stop_token& stop) {
    began.open();
    wait_for_stop(stop);
    throw TaskCancelled();
  });
  began.wait();
  group.run([] { throw std::out_of_range("first"); });
  EXPECT_THROW(group.wait(), std::out_of_range);
}

Future<int> use_every_call(AnyPool pool) {
  std::atomic<int> sum = 0;
  parallel_for(pool, 0, 3, [&](int i) { sum += i; });
  const auto step = pool.submit([] { return 4; }).then(pool, [](int value) { return value + 1; });
  co_await resume_on(pool);
  co_return sum + co_await step;
}

TEST(AnyPools, StandForEitherKindAndOutliveThePool) {
  std::optional<AnyPool> kept;
  {
    auto plain = fixed_thread_pool(2);
    ScheduledThreadPoolExecutor scheduled({.core_pool_size = 1});
    EXPECT_EQ(use_every_call(plain).get(), 8);
    EXPECT_EQ(use_every_call(scheduled).get(), 8);
    EXPECT_EQ(kept.emplace(plain).core_pool_size(), 2U);
  }
  EXPECT_THROW(kept->execute([] {}), RejectedExecution);
}

TEST(AnyPools, OfAPoolThatIsGoneHaveNoThreadsForAStrandOrAGroup) {
  const AnyPool gone = single_thread_executor();
  EXPECT_EQ(gone.core_pool_size(), 0U);
  EXPECT_THROW(Strand(gone).execute([] {}), RejectedExecution);
  bool ran = false;
  TaskGroup group(gone);
  group.run([&] { ran = true; });
  group.wait();
  EXPECT_TRUE(ran);
}

TEST(AnyPools, KeepToRemoveOnCancel) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .remove_on_cancel = true});
  const Occupant occupant(pool);
  AnyPool(pool).execute([] {});
  AnyPool(pool).submit([] {}).cancel();
  EXPECT_EQ(pool.queue_size(), 1U);
}

Future<void> produce(AnyPool pool, int count, std::atomic<int>& given, Log& log) {
  while (given < count) {
    const auto room = execute_when_room(pool, log.task(std::to_string(given++)));
    co_await room;
  }
}

TEST(ExecuteWhenRoom, SlowsACoroutineAndHoldsNoThread) {
  for (const int capacity : {0, 2}) {
    Log log;
    std::atomic<int> given = 0;
    ThreadPoolExecutor pool({.core_pool_size = 1, .queue_capacity = capacity});
    Occupant occupant(pool);
    const auto producer = produce(pool, 5, given, log);
    EXPECT_EQ(given, capacity + 1);
    occupant.release();
    producer.get();
    finish(pool);
    EXPECT_EQ(log.entries(), (Entries{"0", "1", "2", "3", "4"}));
    EXPECT_THROW((void)execute_when_room(pool, log.task("late")), RejectedExecution);
  }
}

TEST(ExecuteWhenRoom, RefusesAnEmptyTask) {
  const auto pool = single_thread_executor();
  EXPECT_THROW((void)execute_when_room(pool, Task()), std::invalid_argument);
}

TEST(Strands, AFailedStartIsToldOnceForEachTaskWithNoFuture) {
  Log log;
  std::optional<Strand> strand;
  bool is_first = true;
  ThreadPoolExecutor pool({.core_pool_size = 0,
                           .thread_factory =
                               [&](std::uint64_t) {
                                 if (std::exchange(is_first, false)) strand->execute([] {});
                                 return std::optional<ThreadSetup>();
                               },
                           .error_handler = log.errors()});
  strand.emplace(pool);
  EXPECT_THROW(strand->execute([] {}), ThreadStartError);
  EXPECT_EQ(log.entries().size(), 1U);
}

TEST(Strands, LeaveShutdownNowNothingToReturn) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  const auto waiting = Strand(pool).submit([] {});
  TaskGroup group(pool);
  group.run([] {});
  EXPECT_TRUE(pool.shutdown_now().empty());
  EXPECT_TRUE(waiting.is_cancelled());
}

TEST(Strands, RefuseTasksBeyondTheirCapacityAndTakeSteps) {
  auto pool = single_thread_executor();
  EXPECT_THROW(Strand(pool, 0), std::invalid_argument);
  Log log;
  Occupant busy(pool);
  const Strand strand(pool, 1);
  strand.execute(log.task("task"));
  EXPECT_THROW(strand.execute(log.task("refused")), RejectedExecution);
  const auto step = ready_future().then(strand, log.task("step"));
  busy.release();
  step.get();
  EXPECT_EQ(log.entries(), (Entries{"task", "step"}));
}

TEST(Strands, MayStandForAPool) {
  auto pool = fixed_thread_pool(2);
  const Strand strand(pool);
  int count = 0;  // With no lock.
  Strand(strand).execute([&] { ++count; });
  Strand(AnyPool(strand), 8).submit([&] { ++count; }).get();
  TaskGroup group(strand);
  for (int i = 0; i < 3; ++i) group.run([&] { ++count; });
  group.wait();
  EXPECT_EQ(strand.submit([&] { return count; }).get(), 5);
}

void repeat_until(const Strand& strand, const std::atomic<bool>& ends) {
  if (!ends) strand.execute([strand, &ends] { let_others_run(), repeat_until(strand, ends); });
}

TEST(Strands, ThatNeverRestLetABlockedCallerIn) {
  std::atomic<bool> got_in = false;
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 1, .rejection_handler = policy::block()});
  for (int i = 0; i < 3; ++i) repeat_until(Strand(pool), got_in);
  pool.execute([&] { got_in = true; });
  pool.wait_idle();
  EXPECT_TRUE(got_in);
}

Future<void> produce(ThreadPoolExecutor& pool, std::atomic<int>& ran) {
  for (int i = 0; i < 4; ++i) {
    const auto room = execute_when_room(pool, [&] { ++ran; });
    co_await room;
  }
}

TEST(Policies, DiscardOldestDropsNoMoreThanWasQueued) {
  std::atomic<int> ran = 0;
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 1, .rejection_handler = policy::discard_oldest()});
  Occupant busy(pool);
  const auto producer = produce(pool, ran);
  pool.execute([] {});
  busy.release();
  producer.get();
  pool.wait_idle();
  EXPECT_EQ(ran, 2);
}

TEST(Policies, CallerRunsTellsOfATaskAfterShutdown) {
  Log log;
  ThreadPoolExecutor pool(
      {.rejection_handler = policy::caller_runs(), .error_handler = log.errors()});
  pool.shutdown();
  EXPECT_TRUE(pool.submit([] {}).is_cancelled());
  EXPECT_TRUE(log.entries().empty());
  pool.execute([] {});
  EXPECT_EQ(log.entries().size(), 1U);
}

TEST(Strands, ATaskThatRacesWithShutdownNowIsRefusedOrCancelled) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  const Strand strand(pool);
  const auto first = strand.submit([] {});
  Future<void> second;
  {
    const std::jthread other([&] { detail::attempt([&] { second = strand.submit([] {}); }); });
    pool.shutdown_now();
  }
  EXPECT_TRUE(first.is_cancelled());
  EXPECT_TRUE(!second.valid() || second.is_cancelled());
}

TEST(CancelledGroups, DropWhatWasLeftToTheWaiter) {
  Log log;
  auto pool = single_thread_executor();
  pool.shutdown();
  TaskGroup group(pool);
  group.run(log.task("ran"));
  group.cancel();
  group.wait();
  EXPECT_EQ(log.entries(), Entries{});
}

TEST(CancelledGroups, AnErrorThatTheCancellationCausesIsNotTheFirst) {
  auto pool = single_thread_executor();
  TaskGroup group(pool, OnError::cancel);
  const Promise<std::stop_token> token;
  Gate stopped;
  group.run([&](const std::stop_token& stop) {
    token.set_value(stop);
    stopped.wait();
    throw TaskCancelled();
  });
  const std::stop_callback hold_up_the_canceller(token.future().get(), [&] {
    stopped.open();
    let_others_run();
  });
  group.run([] { throw std::out_of_range("first"); });
  EXPECT_THROW(group.wait(), std::out_of_range);
}

TEST(CancelledGroups, ASubtaskThatRacesWithCancelIsDroppedOrStopped) {
  auto pool = single_thread_executor();
  TaskGroup group(pool);
  {
    const std::jthread other([&] { group.cancel(); });
    group.run([](const std::stop_token& stop) { wait_for_stop(stop); });
  }
  EXPECT_TRUE(group.wait());
}

TEST(CancelledGroups, OneOfTwoErrorsThatRaceIsThrown) {
  auto pool = fixed_thread_pool(2);
  TaskGroup group(pool, OnError::cancel);
  std::array<Gate, 2> began;
  for (const std::size_t own : {0U, 1U}) {
    group.run([&, own] {
      began[own].open();
      began[1 - own].wait();
      throw std::out_of_range("either");
    });
  }
  EXPECT_THROW(group.wait(), std::out_of_range);
}

TEST(CancelledGroups, ThePoolKeepsNoStopSourceOfAGroupThatHasEnded) {
  auto pool = single_thread_executor();
  for (const bool worker_runs_it : {false, true}) {
    std::stop_token kept;
    {
      Occupant busy(pool);
      TaskGroup group(pool);
      group.run([&](const std::stop_token& stop) { kept = stop; });
      if (worker_runs_it) busy.release(), pool.wait_idle();
    }
    pool.wait_idle();
    EXPECT_FALSE(kept.stop_possible()) << worker_runs_it;
  }
}

}  // namespace
}  // namespace lockstep::tests
