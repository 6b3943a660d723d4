// Two threads wait for the same thing, and the right one must wake.
#include <array>
#include <atomic>

#include "support.hpp"

namespace lockstep::tests {
namespace {

/// `wait` is given a token, and nothing but a stop request ends it.
void each_can_be_stopped(const auto& wait) {
  for (const std::size_t first : {0U, 1U}) {
    std::array<std::jthread, 2> waiters{std::jthread(wait), std::jthread(wait)};
    let_others_run();
    waiters.at(first) = {};
  }
}

void both_end_at(const auto& event, const auto& wait) {
  const std::jthread first(wait);
  const std::jthread second(wait);
  let_others_run();
  event();
}

TEST(TwoWaiters, EachCanBeStoppedAlone) {
  auto pool = single_thread_executor();
  TaskGroup group(pool);
  Gate entered;
  Gate gate;
  group.run([&] { entered.open(), gate.wait(); });
  entered.wait();
  const auto future = pool.submit([] {});
  CompletionQueue<void> queue;
  queue.add(future);
  each_can_be_stopped([&](const std::stop_token& stop) { EXPECT_FALSE(future.wait(stop)); });
  each_can_be_stopped([&](const std::stop_token& stop) { EXPECT_FALSE(queue.take(stop)); });
  each_can_be_stopped([&](const std::stop_token& stop) { EXPECT_FALSE(group.wait(stop)); });
  each_can_be_stopped(
      [&](const std::stop_token& stop) { EXPECT_FALSE(pool.await_termination(stop)); });
  both_end_at([&] { gate.open(); }, [&] { EXPECT_TRUE(group.wait()); });
}

TEST(TwoWaiters, BothLeaveACompletionQueueWhenItsLastFutureComes) {
  auto pool = single_thread_executor();
  Occupant busy(pool);
  const auto future = pool.submit([] {});
  CompletionQueue<void> queue;
  {
    const std::jthread other([&] { queue.add(future); });
    queue.add(future);
  }
  std::atomic<int> taken = 0;
  const auto take_all = [&] {
    while (queue.take()) ++taken;
  };
  const std::jthread third(take_all);
  both_end_at([&] { busy.release(); }, take_all);
  until([&] { return taken == 2; });
}

TEST(TwoWaiters, TheOneWithNoLimitRunsANewSubtask) {
  for (const std::size_t timed : {0U, 1U}) {
    auto pool = single_thread_executor();
    TaskGroup group(pool);
    Gate entered;
    Gate child_ran;
    group.run([&] { entered.open(), child_ran.wait(); });
    entered.wait();
    std::array<std::jthread, 2> waiters;
    for (std::size_t i = 0; i < waiters.size(); ++i)
      waiters.at(i) = std::jthread(
          [&, i] { EXPECT_TRUE(group.wait(i == timed ? Timeout(1h) : Timeout::forever())); });
    let_others_run();
    group.run([&] { child_ran.open(); });
  }
}

TEST(TwoWaiters, OneSleepsWhileTheOtherRunsASubtaskOfAPoolThatIsGone) {
  auto pool = std::make_unique<ThreadPoolExecutor>();
  TaskGroup group(*pool);
  pool.reset();
  Gate gate;
  group.run([&] { gate.wait(); });
  both_end_at([&] { gate.open(); }, [&] { EXPECT_TRUE(group.wait()); });
}

}  // namespace
}  // namespace lockstep::tests
