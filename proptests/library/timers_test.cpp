// Exact times are tested in sim_test.cpp, on virtual time.
#include <atomic>
#include <random>
#include <set>

#include "support.hpp"

namespace lockstep::tests {
namespace {

TEST(Timers, RunInOrderOfDeadlineAndNeverEarly) {
  Log log;
  ScheduledThreadPoolExecutor pool({.core_pool_size = 0, .keep_alive = 0s});
  const auto far = pool.schedule(log.task("far"), 24h);
  const auto start = std::chrono::steady_clock::now();
  pool.schedule(log.task("first"), -1h);
  pool.schedule(log.task("second"), 2ms);
  EXPECT_GE(pool.schedule(std::chrono::steady_clock::now, 2ms).get() - start, 2ms);
  EXPECT_EQ(log.entries(), (Entries{"first", "second"}));
  EXPECT_FALSE(far.is_done());
}

TEST(Timers, ACancelledOrRemovedOneLeavesTheQueueAtOnce) {
  ScheduledThreadPoolExecutor pool;
  const auto held = std::make_shared<int>();
  pool.schedule([held] {}, Timeout::forever()).cancel();
  pool.schedule_at_fixed_rate([held] {}, 24h, 1s).cancel();
  const auto removed = pool.schedule_with_fixed_delay([held] {}, 24h, 1s);
  EXPECT_TRUE(pool.remove(removed.handle()) && removed.is_cancelled());
  EXPECT_EQ(pool.queue_size(), 0U);
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_TRUE(pool.wait_idle(0s));
}

TEST(Timers, AHookMayAskAboutAPeriodicTaskWhoseNextRunIsQueued) {
  std::promise<bool> cancelled;
  ScheduledThreadPoolExecutor pool(
      {.after_execute = [&](const Task& task, const std::exception_ptr&) {
        cancelled.set_value(task.is_cancelled());
      }});
  const auto future = pool.schedule_at_fixed_rate([] {}, 0s, 24h);
  EXPECT_FALSE(cancelled.get_future().get());
  EXPECT_FALSE(future.is_done());
}

TEST(Timers, AnExceptionEndsAPeriodicTaskAndIsToldToBoth) {
  Log log;
  ScheduledThreadPoolExecutor pool({.core_pool_size = 2, .error_handler = log.errors()});
  int runs = 0;
  const auto future = pool.schedule_at_fixed_rate(
      [&] {
        if (++runs == 3) throw std::range_error("third");
      },
      0s, 1us);
  pool.wait_idle();
  EXPECT_THROW(future.get(), std::range_error);
  EXPECT_EQ(log.entries(), Entries{"third"});
  EXPECT_EQ(pool.failed_task_count(), 1U);
}

TEST(Timers, ShutdownKeepsWhatItsSettingsSay) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1});
  const auto once = pool.schedule([] {}, 24h);
  const auto periodic = pool.schedule_at_fixed_rate([] {}, 24h, 1s);
  pool.shutdown();
  EXPECT_TRUE(periodic.is_cancelled());
  EXPECT_FALSE(once.is_done());
  EXPECT_THROW(pool.schedule([] {}, 0s), RejectedExecution);
  pool.set_run_delayed_after_shutdown(false);
  EXPECT_TRUE(once.is_cancelled() && pool.await_termination());

  ScheduledThreadPoolExecutor keeps({.core_pool_size = 1});
  const auto far = keeps.schedule([] {}, 24h);
  keeps.set_run_periodic_after_shutdown(true);
  keeps.set_run_delayed_after_shutdown(false);
  std::atomic<int> runs_after_shutdown = 0;
  Gate twice;
  const auto goes_on = keeps.schedule_with_fixed_delay(
      [&] {
        if (keeps.is_shutdown() && ++runs_after_shutdown == 2) twice.open();
      },
      0s, 1ms);
  EXPECT_FALSE(far.is_done());
  keeps.shutdown();
  twice.wait();
  // A handler that ran this one would leave its next run in a pool that is about to end.
  keeps.set_rejected_execution_handler([](Task task, RejectionContext&) { task(); });
  EXPECT_TRUE(keeps.schedule_at_fixed_rate([] { FAIL(); }, 0s, 1ms).is_cancelled());
  goes_on.cancel();
  EXPECT_TRUE(keeps.await_termination());
}

TEST(Timers, TheDestructorRunsWhatIsDueAndCancelsTheRest) {
  Future<void> due;
  Future<void> far;
  Future<void> periodic;
  {
    ScheduledThreadPoolExecutor pool({.core_pool_size = 1});
    pool.set_run_periodic_after_shutdown(true);
    pool.execute([&] { until([&] { return pool.is_shutdown(); }); });
    due = pool.schedule([] {}, 0s);
    far = pool.schedule([] {}, 24h);
    periodic = pool.schedule_at_fixed_rate([] {}, 0s, Timeout::forever());
  }
  due.get();
  EXPECT_TRUE(far.is_cancelled() && periodic.is_cancelled());
}

TEST(Timers, EachStartsACoreWorkerAndPurgeFindsOtherCancelledTasks) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 2});
  for (int i = 0; i < 2; ++i) pool.schedule([] {}, 24h);
  EXPECT_EQ(pool.pool_size(), 2U);
  const Occupant first(pool);
  const Occupant second(pool);
  pool.submit([] {}).cancel();
  EXPECT_EQ(pool.purge(), 1U);
}

TEST(Timers, ALateTaskCanSkipToItsNextTimeAndHasThenNotWaited) {
  std::chrono::nanoseconds waited{};
  ScheduledThreadPoolExecutor pool(
      {.core_pool_size = 1,
       .error_handler = [](const auto&) {},
       .on_queue_time = [&](const Task&, auto time) { waited += time; }});
  const auto start = std::chrono::steady_clock::now();
  const auto task = [runs = 0]() mutable {
    if (++runs == 2) throw 1;
    std::this_thread::sleep_for(21ms);
  };
  pool.schedule_at_fixed_rate(task, 30ms, 20ms, MissedRuns::skip).wait();
  EXPECT_GE(std::chrono::steady_clock::now() - start - waited, 50ms);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 70ms);
}

TEST(Timers, AnEndlessPeriodRunsOnceAndADrainedPeriodicTaskNever) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1});
  pool.set_run_periodic_after_shutdown(true);
  std::atomic<int> runs = 0;
  const auto future = pool.schedule_at_fixed_rate([&] { ++runs; }, 0s, Timeout::forever());
  for (int i = 0; i < 2; ++i) pool.submit([] {}).get();
  pool.shutdown_now().at(0)();
  EXPECT_EQ(runs, 1);
  EXPECT_TRUE(future.is_cancelled());
}

TEST(Timers, ADueOneGetsAWorkerThoughThoseStartedForItHaveTimedOut) {
  ScheduledThreadPoolExecutor pool(
      {.core_pool_size = 3, .keep_alive = 1ms, .allow_core_thread_timeout = true});
  Gate later_ran;
  const auto waits = pool.schedule([&] { later_ran.wait(); }, 20ms);
  pool.schedule([&] { later_ran.open(); }, 30ms);
  waits.get();
  finish(pool);
}

TEST(Timers, APeriodicTaskThatHasRunIsNotRejected) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1});
  pool.set_run_periodic_after_shutdown(true);
  EXPECT_NO_THROW(pool.schedule_with_fixed_delay([&] { pool.shutdown(); }, 0s, 1h));
  pool.shutdown_now();
  finish(pool);
}

TEST(Timers, APeriodicTasksHandleNamesItsLaterRunsToo) {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1});
  const auto periodic = pool.schedule_with_fixed_delay([] {}, 0s, 1h);
  pool.submit([] {}).get();
  EXPECT_TRUE(pool.remove(periodic.handle()));
}

TEST(Timers, OneThatNoThreadCanRunIsRefused) {
  ScheduledThreadPoolExecutor pool({.thread_factory = [](std::uint64_t) { return std::nullopt; }});
  EXPECT_THROW(pool.schedule([] {}, 0s), ThreadStartError);
}

TEST(Timers, BadArgumentsAreRefused) {
  EXPECT_THROW(ScheduledThreadPoolExecutor({.queue_capacity = 1}), std::invalid_argument);
  EXPECT_THROW(ScheduledThreadPoolExecutor({.queue = std::make_shared<PriorityQueue>()}),
               std::invalid_argument);
  EXPECT_THROW(ScheduledThreadPoolExecutor({.grow_before_queueing = true}), std::invalid_argument);
  ScheduledThreadPoolExecutor pool;
  EXPECT_THROW(pool.schedule_at_fixed_rate([] {}, 0s, 0s), std::invalid_argument);
  EXPECT_THROW(pool.schedule_with_fixed_delay(nullptr, 0s, 1s), std::invalid_argument);
}

TEST(TaskHeap, GivesWhatASortedSetDoes) {
  detail::TaskHeap heap;
  std::set<std::pair<std::int64_t, Ticket>> sorted;
  std::vector<std::pair<std::int64_t, Ticket>> added;
  std::minstd_rand random(1);
  const auto remove = [&](std::pair<std::int64_t, Ticket> key) {
    auto* slot = heap.find(key.second);
    ASSERT_EQ(slot != nullptr, sorted.erase(key) == 1);
    detail::TaskHeap::MovedFrom moved_from;
    EXPECT_TRUE(slot == nullptr || heap.extract(*slot, moved_from));
  };
  // Enough to be swept, and to give its blocks back.
  for (const int size : {1500, 100}) {
    for (int i = 0; i < size; ++i) {
      Task task = [] {};
      const auto rank = static_cast<std::int64_t>(random() % 40);
      sorted.insert(added.emplace_back(rank, heap.add(task, rank)));
    }
    while (!sorted.empty()) {
      ASSERT_EQ(heap.size(), sorted.size());
      ASSERT_EQ(heap.first().ticket, sorted.begin()->second);
      remove(random() % 20 == 0 ? *sorted.begin() : added[random() % added.size()]);
    }
  }
}

}  // namespace
}  // namespace lockstep::tests
