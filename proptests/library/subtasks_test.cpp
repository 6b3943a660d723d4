#include <algorithm>
#include <atomic>
#include <numeric>
#include <span>

#include "support.hpp"

namespace lockstep::tests {
namespace {

void quick_sort(ThreadPoolExecutor& pool, std::span<int> items) {
  if (items.size() < 2) return;
  const std::size_t half = items.size() / 2;
  std::ranges::nth_element(items, items.begin() + static_cast<std::ptrdiff_t>(half));
  TaskGroup group(pool);
  group.run([&] { quick_sort(pool, items.first(half)); });
  group.run([&] { quick_sort(pool, items.subspan(half)); });
  group.wait();
}

TEST(Subtasks, ARecursiveSortEndsOnAnyPool) {
  for (const Options& options : {Options{.core_pool_size = 1}, Options{.core_pool_size = 2},
                                 Options{.core_pool_size = 1, .queue_capacity = 0}}) {
    ThreadPoolExecutor pool(options);
    std::vector<int> items(12);
    std::iota(items.rbegin(), items.rend(), 0);
    pool.submit([&] { quick_sort(pool, items); }).get();
    EXPECT_TRUE(std::ranges::is_sorted(items));
  }
}

TEST(Subtasks, WaitRunsAllAndThrowsTheFirstErrorOnce) {
  Log log;
  ThreadPoolExecutor pool({.error_handler = log.errors()});
  finish(pool);
  {
    TaskGroup group(pool);
    group.run(log.task("ran"));
    group.run([] { throw std::out_of_range("later"); });
    group.run([] { throw std::length_error("first"); });
    EXPECT_THROW(group.wait(), std::length_error);
    EXPECT_TRUE(group.wait());
    EXPECT_THROW(group.run(nullptr), std::invalid_argument);
    group.run([] { throw std::runtime_error("nobody waited"); });
  }
  EXPECT_EQ(log.entries(), (Entries{"ran", "nobody waited"}));
}

TEST(Subtasks, AWaitEndsAtItsLimitAndASubtaskSeesAStop) {
  auto pool = single_thread_executor();
  TaskGroup group(pool);
  Gate entered;
  group.run([&](const std::stop_token& stop) {
    entered.open();
    wait_for_stop(stop);
  });
  entered.wait();
  EXPECT_FALSE(group.wait(1ms));
  std::stop_source stop;
  std::jthread stopper([&] { stop.request_stop(); });
  EXPECT_FALSE(group.wait(stop.get_token()));
  pool.shutdown_now();
  EXPECT_TRUE(group.wait());
}

TEST(Subtasks, AWaiterRunsWhatASubtaskAddsLater) {
  auto pool = single_thread_executor();
  TaskGroup group(pool);
  Gate entered;
  Gate child_ran;
  group.run([&] {
    entered.open();
    std::this_thread::sleep_for(1ms);
    group.run([&] { child_ran.open(); });
    child_ran.wait();
  });
  entered.wait();
  EXPECT_TRUE(group.wait());
}

TEST(Subtasks, AGroupMayOutliveItsPool) {
  auto pool = std::make_unique<ThreadPoolExecutor>();
  testing::internal::CaptureStderr();
  {
    TaskGroup group(*pool);
    pool.reset();
    group.run([] { throw std::runtime_error("nobody is left"); });
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "nobody is left",
                      testing::internal::GetCapturedStderr());
}

TEST(Subtasks, OneErrorEndsEveryThreadOfAParallelFor) {
  auto pool = fixed_thread_pool(2);
  std::atomic<int> done = 0;
  const auto body = [&, caller = std::this_thread::get_id()](int) {
    if (std::this_thread::get_id() != caller) throw 1;
    if (++done == 1) until([&] { return pool.completed_task_count() == 1; });
  };
  EXPECT_THROW(parallel_for(pool, 0, 64, body), int);
  EXPECT_LE(done, 8);
}

#if defined(__linux__) && defined(__GLIBCXX__)
TEST(Subtasks, OneMayEndItsThread) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = [](const auto&) {}});
  TaskGroup group(pool);
  group.run([] { pthread_exit(nullptr); });
  pool.wait_idle();
  EXPECT_THROW(group.wait(), TaskCancelled);
}
#endif

TEST(Subtasks, ParallelForVisitsEachIndexOnceOnAnyPool) {
  ThreadPoolExecutor pool({.core_pool_size = 3});
  for (int round = 0; round < 2; ++round) {
    std::array<int, 40> visits{};
    parallel_for(pool, -20, 20, [&](int i) { ++visits.at(static_cast<std::size_t>(i) + 20); });
    EXPECT_EQ(std::ranges::count(visits, 1), 40);
    parallel_for(pool, 1, 1, [](int) { FAIL(); });
    parallel_for(pool, 1, 0, [](int) { FAIL(); });
    // It would not end if it went on after the error.
    EXPECT_THROW(parallel_for(pool, INT64_MIN, INT64_MAX, [](std::int64_t) { throw 1; }), int);
    finish(pool);
  }
}

TEST(Subtasks, ParallelForComparesBoundsOfDifferentTypesByValue) {
  auto pool = single_thread_executor();
  std::vector<int> seen;
  parallel_for(pool, -2, std::size_t{1}, [&](int i) { seen.push_back(i); });
  EXPECT_EQ(seen, (std::vector{-2, -1, 0}));
  parallel_for(pool, (std::int64_t{1} << 32U) + 5, 10, [](auto) { FAIL(); });
  parallel_for(pool, 0U, -1, [](auto) { FAIL(); });
  EXPECT_THROW(parallel_for(pool, -1, UINT64_MAX, [](auto) { throw 1; }), std::invalid_argument);
  EXPECT_THROW(parallel_for(pool, 0, UINT64_MAX, [](auto) { throw 1; }), int);
}

TEST(Subtasks, ParallelForUsesTheWorkersAndHearsOfTheirErrors) {
  auto pool = fixed_thread_pool(2);
  Gate helper_came;
  const auto body = [&, caller = std::this_thread::get_id()](int) {
    if (std::this_thread::get_id() == caller) return helper_came.wait();
    helper_came.open();
    throw 1;
  };
  EXPECT_THROW(parallel_for(pool, 0, 2, body), int);
}

TEST(Subtasks, WaitIdleHearsOfATaskThatThrows) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = [](const auto&) {}});
  pool.execute([] { let_others_run(), throw 1; });
  EXPECT_TRUE(pool.wait_idle());
}

TEST(Subtasks, WaitIdleWaitsForTasksThatTasksSpawn) {
  std::atomic<int> ran = 0;
  std::function<void(int)> spawn;
  auto pool = fixed_thread_pool(2);
  spawn = [&](int depth) {
    ++ran;
    for (int i = 0; depth > 1 && i < 2; ++i) pool.execute([&, depth] { spawn(depth - 1); });
  };
  EXPECT_TRUE(pool.wait_idle(0s));
  pool.execute([&] { spawn(4); });
  EXPECT_TRUE(pool.wait_idle());
  EXPECT_EQ(ran, 15);
  const auto from_inside = pool.submit([&] { pool.wait_idle(); });
  EXPECT_THROW(from_inside.get(), std::logic_error);
  EXPECT_FALSE(pool.submit([&] { return pool.wait_idle(0s); }).get());
}

}  // namespace
}  // namespace lockstep::tests
