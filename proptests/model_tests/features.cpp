// What a model test does with other failures, and with other uses.
#include <atomic>
#include <condition_variable>
#include <lockstep/model_test.hpp>
#include <mutex>
#include <string>

namespace features {
namespace {

using lockstep::ModelTest;

struct Counter {
  int plain = 0;
  std::atomic<int> atomic;
};

TEST(Features, ARace) {
  ModelTest<Counter>().operation("add", [](auto& counter) { ++counter.plain; }).check();
}

TEST(Features, TheSecondOfTwoTestsFails) {
  ModelTest<Counter>().operation("add", [](auto& counter) { return ++counter.atomic; }).check();
  ModelTest<Counter>()
      .operation(
          "add@",
          [](auto& counter, const std::string&) { return counter.atomic = counter.atomic + 1; },
          rc::gen::just<std::string>("a \"text\""))
      .check();
}

/// A call that ends with a relaxed store is still seen by one that begins later.
TEST(Features, ARelaxedRegisterPasses) {
  ModelTest<Counter>()
      .operation("set", [](auto& counter,
                           int value) { counter.atomic.store(value, std::memory_order_relaxed); })
      .only_on_thread(1)
      .operation("get",
                 [](const auto& counter) { return counter.atomic.load(std::memory_order_relaxed); })
      .only_on_thread(2)
      .check();
}

/// Only two calls with the same rare argument lose a count.
int add_if_rare(Counter& counter, int key) {
  return key == 12345 ? counter.atomic = counter.atomic + 1 : ++counter.atomic;
}

TEST(Features, AWrittenScenarioFails) {
  ModelTest<Counter>()
      .operation("add", [](auto& counter, int key) { return add_if_rare(counter, key); })
      .scenario(
          {.before = {{"add", 1}}, .thread_1 = {{"add", 12345}}, .thread_2 = {{"add", 12345}}})
      .scenarios(0)
      .check();
}

TEST(Features, AWrittenCallMustFitAndThenPasses) {
  ModelTest<Counter> test;
  test.operation("name", [](auto&, const std::string& name) { return name; }).only_on_thread(1);
  EXPECT_THROW(test.scenario({.before = {{"other"}}}), std::invalid_argument);
  EXPECT_THROW(test.scenario({.before = {{"name", 1}}}), std::invalid_argument);
  EXPECT_THROW(test.scenario({.thread_2 = {{"name", "text"}}}), std::invalid_argument);
  test.scenario({.thread_1 = {{"name", "text"}}}).scenarios(0).check();
}

TEST(Features, AnInvariantIsBroken) {
  struct Pair {
    std::atomic<int> first, second;
  };
  ModelTest<Pair>()
      .operation("add", [](auto& pair) { ++pair.first, pair.second = pair.second + 1; })
      .invariant("both are equal", [](const Pair& pair) { return pair.first == pair.second; })
      .check();
}

/// It takes three calls at once.
TEST(Features, EveryScenarioOfThreeCalls) {
  ModelTest<Counter>()
      .operation("visit",
                 [](auto& counter) {
                   const bool is_crowded = ++counter.atomic > 2;
                   return --counter.atomic, is_crowded;
                 })
      .every_scenario_up_to(3)
      .scenario({.before = {{"visit"}}})
      .scenarios(0)
      .check();
}

TEST(Features, ACallOnOneThreadCrashesLate) {
  ModelTest<Counter, std::atomic<int>>()
      .operation("add",
                 [](auto& counter) {
                   if constexpr (requires { counter.plain; }) {
                     if (++counter.atomic == 23) std::abort();
                   }
                 })
      .check();
}

TEST(Features, ACallWaitsWithNoCondition) {
  ModelTest<Counter>().operation("await", [](auto& counter) { counter.atomic.wait(0); }).check();
}

struct Latch {
  std::mutex mutex;
  std::condition_variable opened;
  bool is_open = false;
};

TEST(Features, ALostWakeUp) {
  ModelTest<Latch>()
      .operation("open",
                 [](Latch& latch) {
                   std::scoped_lock{latch.mutex}, latch.is_open = true, latch.opened.notify_one();
                 })
      .operation("wait",
                 [](Latch& latch) {
                   std::unique_lock lock(latch.mutex);
                   latch.opened.wait(lock, [&] { return latch.is_open; });
                 })
      .blocks_while([](const Latch& latch) { return !latch.is_open; })
      .check();
}

TEST(Features, NoOperation) { ModelTest<Counter>().check(); }

/// It differs from its model even on one thread, so real threads always find it.
TEST(Features, AWrongResultOnOneThread) {
  struct Skips : Counter {};
  ModelTest<Skips, Counter>()
      .operation("add",
                 [](auto& counter) {
                   const bool skips =
                       std::is_same_v<decltype(counter), Skips&> && counter.atomic == 1;
                   return counter.atomic += skips ? 2 : 1;
                 })
      .check();
}

}  // namespace
}  // namespace features
