// Small promises of docs/api.md about strands and groups, each of which a mutant could break.
#include <latch>
#include <optional>

#include "../support.hpp"

namespace lockstep::tests::contracts {
namespace {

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

TEST(Contracts, ParallelForFromOutsideAStrandRunsEveryItemAndThrowsItsError) {
  auto pool = fixed_thread_pool(2);
  const Strand strand(pool);
  int sum = 0;
  parallel_for(strand, 0, 100, [&](int i) { sum += i; });
  EXPECT_EQ(sum, 4950);
  const auto fails = [](int /*i*/) { throw std::range_error("item"); };
  EXPECT_THROW(parallel_for(strand, 0, 1, fails), std::range_error);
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

TEST(Contracts, AStrandCountsARefusedExecuteWhenRoomOnce) {
  auto pool = single_thread_executor();
  const Strand strand(pool);
  pool.shutdown();
  EXPECT_THROW((void)execute_when_room(strand, [] {}), RejectedExecution);
  EXPECT_EQ(pool.rejected_task_count(), 1U);
}

TEST(Contracts, AStrandNeitherTakesNorAddsRoomInAnyKindOfQueue) {
  for (const bool is_users : {false, true}) {
    Options options{.core_pool_size = 1};
    is_users ? void(options.queue = std::make_shared<PriorityQueue>(1))
             : void(options.queue_capacity = 1);
    ThreadPoolExecutor pool(options);
    const Strand strand(pool);
    for (const bool has_task : {true, false}) {
      Occupant busy(pool);
      if (has_task) strand.execute([] {});
      EXPECT_TRUE(pool.try_execute([] {}));
      EXPECT_FALSE(pool.try_execute([] {}));
      busy.release();
      pool.wait_idle();
    }
  }
}

TEST(Contracts, ADecoratorMayDestroyTheStrandThatCallsIt) {
  std::optional<Strand> strand;
  ThreadPoolExecutor pool({.core_pool_size = 1, .decorator = [&](Task task) {
                             return strand.reset(), std::move(task);
                           }});
  Log log;
  strand.emplace(pool).execute(log.task("ran"));
  pool.wait_idle();
  EXPECT_EQ(log.entries(), Entries{"ran"});
}

TEST(Contracts, AStrandsTaskIsCountedAsFailedIfItsThreadFailsToStart) {
  Gate accepted;
  const auto fails = [&](std::uint64_t /*number*/) {
    return ThreadSetup{.on_start = [&] { accepted.wait(), throw std::range_error("start"); }};
  };
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .thread_factory = fails, .error_handler = [](const auto&) {}});
  auto future = Strand(pool).submit([] {});
  accepted.open();
  EXPECT_THROW(future.get(), ThreadStartError);
  finish(pool);
  EXPECT_EQ(pool.failed_task_count(), 1U);
}

TEST(Contracts, AStrandsTaskRunsIfTheOwnerOfTheQueueCallsWhatIsQueued) {
  const auto queue = std::make_shared<PriorityQueue>();
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = queue});
  const Occupant busy(pool);
  const Strand strand(pool);
  auto future = strand.submit([] { return 1; });
  Task taken = queue->pop();
  taken();
  taken();
  EXPECT_EQ(future.get(0s), 1);
}

TEST(Contracts, AGroupOnAStrandThatIsCancelledLeavesNoTask) {
  for (const bool stops : {false, true}) {
    Log errors;
    ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = errors.errors()});
    Occupant busy(pool);
    TaskGroup group(Strand{pool});
    group.run([] {});
    group.cancel();
    if (stops) pool.shutdown_now();
    busy.release();
    finish(pool);
    EXPECT_EQ(pool.completed_task_count(), 1U);
    EXPECT_EQ(errors.entries(), Entries());
  }
}

TEST(Contracts, OnlyAWaiterInsideAStrandRunsItsSubtasks) {
  auto pool = fixed_thread_pool(3);
  pool.prestart_all_core_threads();
  const Strand strand(pool);
  const auto runs_in_timed_wait = [&](std::chrono::milliseconds limit, Occupant* busy) {
    TaskGroup group(strand);
    group.run([] {});
    const bool has_run = group.wait(limit);
    if (busy != nullptr) busy->release();
    return has_run;
  };
  EXPECT_TRUE(strand.submit([&] { return runs_in_timed_wait(1h, nullptr); }).get());
  Occupant busy(strand);
  EXPECT_FALSE(pool.submit([&] { return runs_in_timed_wait(1ms, &busy); }).get());

  parallel_for(strand, 0, 1, [caller = std::this_thread::get_id()](int /*i*/) {
    EXPECT_NE(std::this_thread::get_id(), caller);
  });
  pool.shutdown();
  TaskGroup refused(strand);
  refused.run([] { ADD_FAILURE(); });
  EXPECT_THROW(refused.wait(), TaskCancelled);
}

TEST(Contracts, WorkersRunAGroupsSubtasksAfterAShutdownWithNoWaiter) {
  auto pool = single_thread_executor();
  Log log;
  Occupant busy(pool);
  TaskGroup group(pool);
  for (const char* name : {"a", "b", "c"}) group.run(log.task(name));
  pool.shutdown();
  busy.release();
  pool.await_termination();
  EXPECT_EQ(log.entries(), (Entries{"a", "b", "c"}));
}

TEST(Contracts, QueuedSubtasksRunSideBySideWithNoWaiter) {
  auto pool = fixed_thread_pool(2);
  std::latch all(3);
  TaskGroup group(pool);
  {
    const std::array busy{Occupant(pool), Occupant(pool)};
    for (int i = 0; i < 2; ++i) group.run([&] { all.arrive_and_wait(); });
  }
  all.arrive_and_wait();
  EXPECT_TRUE(group.wait());
}

TEST(Contracts, AGroupUsesItsPoolAgainAfterARefusal) {
  std::atomic<bool> gives_threads = false;
  const auto factory = [&](std::uint64_t /*number*/) {
    return gives_threads ? std::optional(ThreadSetup()) : std::nullopt;
  };
  ThreadPoolExecutor pool({.core_pool_size = 1, .thread_factory = factory});
  Log log;
  TaskGroup group(pool);
  group.run(log.task("refused"));
  gives_threads = true;
  group.run(log.task("taken"));
  pool.wait_idle();
  EXPECT_EQ(log.entries(), Entries{"taken"});
}

TEST(Contracts, AGroupInsideASubtaskUsesThePoolThatItNames) {
  auto outer_pool = single_thread_executor();
  auto inner_pool = single_thread_executor();
  outer_pool.shutdown();
  TaskGroup outer(outer_pool);
  outer.run([&] {
    TaskGroup inner(inner_pool);
    inner.run([] {});
    inner_pool.wait_idle();
  });
  outer.wait();
  EXPECT_EQ(inner_pool.completed_task_count(), 1U);
}

TEST(Contracts, AGroupEndsIfItIsCancelledByAHookThatThrows) {
  std::optional<TaskGroup> group;
  const auto cancels = [&](const Task& /*task*/) {
    group.value().cancel();
    throw std::range_error("hook");
  };
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .error_handler = [](const auto&) {}, .before_execute = cancels});
  group.emplace(pool).run([] { ADD_FAILURE(); });
  pool.wait_idle();
  EXPECT_TRUE(group.value().wait(0s));
}

TEST(Contracts, ASubtasksDestructorMayUseItsGroup) {
  auto pool = single_thread_executor();
  Log log;
  TaskGroup group(pool);
  group.run([held = on_destruction([&] { group.run(log.task("from a destructor")); })] {});
  group.wait();
  EXPECT_EQ(log.entries(), Entries{"from a destructor"});
}

}  // namespace
}  // namespace lockstep::tests::contracts
