#include <memory>
#include <stdexcept>

#include "support.hpp"

// Shorter in the builds that run many times over, or slowly.
#ifndef LOCKSTEP_CHAIN_LENGTH
#define LOCKSTEP_CHAIN_LENGTH 100'000
#endif

namespace lockstep::tests {
namespace {

struct StepFailed : std::exception {};

TEST(Compose, StepsRunInOrderOnThePoolThatEachWasGiven) {
  auto first = single_thread_executor();
  auto second = single_thread_executor();
  const auto thread_of = [](auto& pool) { return pool.submit(std::this_thread::get_id).get(); };
  const auto number = first.submit([] { return 20; });
  const auto text =
      number.then(second, [&](int n) { return std::pair(n + 1, std::this_thread::get_id()); });
  EXPECT_EQ(text.get(), std::pair(21, thread_of(second)));
  EXPECT_EQ(number.then(first, [](int) {}).then(first, [] { return 1; }).get(), 1);
  EXPECT_EQ(number.get(), 20);
  void (*const none)(int) = nullptr;
  EXPECT_THROW(number.then(first, none), std::invalid_argument);
}

TEST(Compose, AValueThatCannotBeCopiedIsMovedAlong) {
  auto pool = single_thread_executor();
  using Box = std::unique_ptr<int>;
  const auto source = pool.submit([] { return std::make_unique<int>(7); });
  const auto boxes = when_all(std::vector{source.then(pool, [](Box box) { return box; })});
  EXPECT_EQ(*boxes.read().at(0), 7);
  EXPECT_THROW(boxes.get(), std::future_error);
  EXPECT_THROW(source.read(), std::future_error);
}

TEST(Compose, AValueThatOnlySeemsCopyableIsMovedAlong) {
  using Rows = std::vector<std::unique_ptr<int>>;
  struct Reply {
    Rows rows;
  };
  auto pool = single_thread_executor();
  const std::vector parts{pool.submit([] { return std::make_unique<int>(1); })};
  EXPECT_EQ(
      when_all(parts).then(pool, [](Rows rows) { return *Rows(std::move(rows)).at(0); }).get(), 1);
  EXPECT_EQ(
      when_all(std::vector{pool.submit([] { return Reply{Rows(2)}; })}).get().at(0).rows.size(),
      2U);
  const auto none = [](const std::exception_ptr&) { return std::optional<Rows>(); };
  EXPECT_TRUE(pool.submit([] { return std::optional(Rows(3)); }).recover(pool, none).get());
}

TEST(Compose, EveryCopyReadsTheSameValue) {
  auto pool = fixed_thread_pool(2);
  const auto text = pool.submit([] { return std::string(40, 'x'); });
  const auto address = [text] { return &text.read(); };
  EXPECT_EQ(pool.submit(address).get(), address());
  EXPECT_EQ(text.get(), text.get());
  EXPECT_EQ(text.read().size(), 40U);
}

TEST(Compose, AValueIsSharedFromThenOnAndAMovedOneStaysGone) {
  auto pool = single_thread_executor();
  const auto make = [] { return std::string(40, 'x'); };
  const auto shared = pool.submit(make);
  const auto moved = pool.submit(make);
  Occupant busy(pool);
  const auto size = shared.then(pool, &std::string::size);
  EXPECT_EQ(shared.get(), moved.get());
  EXPECT_THROW(moved.read(), std::future_error);
  EXPECT_THROW(moved.get(), std::future_error);
  const auto queued = pool.submit(make);
  queued.cancel();
  EXPECT_THROW(queued.read(), TaskCancelled);
  busy.release();
  EXPECT_EQ(size.get(), 40U);
}

TEST(Compose, AnErrorSkipsToRecover) {
  auto pool = single_thread_executor();
  const auto failed = pool.submit([]() -> int { throw StepFailed(); });
  const auto skipped = failed.then(pool, [](int) { return 1; });
  const auto handler = [](const std::exception_ptr& error) { return error ? 2 : 0; };
  EXPECT_EQ(skipped.recover(pool, handler).recover(pool, [](const auto&) { return 3; }).get(), 2);
  EXPECT_THROW(skipped.get(), StepFailed);
  int (*const none)(const std::exception_ptr&) = nullptr;
  EXPECT_THROW(failed.recover(pool, none), std::invalid_argument);
  finish(pool);
}

TEST(Compose, AStepThatIsRefusedTellsTheRestWhy) {
  auto pool = single_thread_executor();
  const auto done = pool.submit([] {});
  done.wait();
  auto full =
      std::make_unique<ThreadPoolExecutor>(Options{.core_pool_size = 1, .queue_capacity = 0});
  Occupant busy(*full);
  EXPECT_THROW(done.then(*full, [] { FAIL(); }).then(pool, [] { FAIL(); }).get(),
               RejectedExecution);
  EXPECT_EQ(full->rejected_task_count(), 1U);

  Occupant first(pool);
  const auto late = pool.submit([] {}).then(*full, [] { FAIL(); });
  busy.release();
  full.reset();
  first.release();
  EXPECT_THROW(late.get(), RejectedExecution);
  finish(pool);
}

TEST(Compose, CancellingAStepCancelsTheRestAndRecoverHearsOfIt) {
  auto pool = single_thread_executor();
  Occupant busy(pool);
  const auto source = pool.submit([] {});
  const auto middle = source.then(pool, [] { FAIL(); });
  const auto last = middle.then(pool, [] { return std::string(); });
  const auto cause = last.recover(pool, detail::describe);
  middle.cancel();
  EXPECT_TRUE(last.is_cancelled());
  busy.release();
  EXPECT_EQ(cause.get(), TaskCancelled().what());
  source.get();
}

TEST(Compose, WhenAllWaitsForAllAndWhenAnyForOne) {
  auto pool = fixed_thread_pool(2);
  Gate gate;
  const auto slow = pool.submit([&] { return gate.wait(), 1; });
  const auto quick = pool.submit([] { return 2; });
  const auto fails = pool.submit([] { throw StepFailed(); });
  const auto all = when_all(std::vector{slow, quick});
  const auto mixed = when_all(slow, fails);
  EXPECT_EQ(when_any(std::vector{slow, quick}).get(), 1U);
  EXPECT_EQ(when_any(slow, fails).get(), 1U);
  EXPECT_FALSE(all.is_done() || mixed.is_done());
  gate.open();
  EXPECT_EQ(all.get(), (std::vector{1, 2}));
  EXPECT_THROW(mixed.get(), StepFailed);
  EXPECT_THROW(when_all(std::vector{fails}).get(), StepFailed);
  EXPECT_EQ(when_all(quick, slow).get(), std::tuple(2, 1));
  EXPECT_TRUE(when_all(std::vector<Future<int>>()).get().empty());
  EXPECT_THROW(when_any(std::vector<Future<int>>()), std::invalid_argument);
  finish(pool);
}

TEST(Compose, ACompletionQueueGivesResultsAsTheyCome) {
  auto pool = fixed_thread_pool(2);
  Gate gate;
  CompletionQueue<int> results;
  results.add(pool.submit([&] { return gate.wait(), 1; }));
  results.add(pool.submit([] { return 2; }));
  EXPECT_EQ(results.take().value_or(Future<int>()).get(), 2);
  EXPECT_FALSE(results.take(1ms));
  std::stop_source stop;
  std::jthread stopper([&] { stop.request_stop(); });
  EXPECT_FALSE(results.take(stop.get_token()));
  gate.open();
  EXPECT_EQ(results.take().value_or(Future<int>()).get(), 1);
  EXPECT_FALSE(results.take());
}

Future<int> add_one(Future<int> input) { co_return 1 + co_await input; }

TEST(Compose, LongChainsDoNotGrowTheStack) {
  constexpr int length = LOCKSTEP_CHAIN_LENGTH;
  ThreadPoolExecutor pool({.core_pool_size = 1, .stack_size = std::size_t{1} << 20U});
  for (const bool fails : {false, true}) {
    Occupant busy(pool);
    Future<int> steps = pool.submit([&] { return fails ? throw StepFailed() : 0; });
    Future<int> coroutines = steps.then(pool, std::identity());
    for (int i = 0; i < length; ++i) {
      steps = steps.then(pool, [](int n) { return n + 1; });
      coroutines = add_one(coroutines);
    }
    busy.release();
    pool.wait_idle();
    for (const auto& last : {steps, coroutines}) {
      if (fails) {
        EXPECT_THROW(last.get(), StepFailed);
      } else {
        EXPECT_EQ(last.get(), length);
      }
    }
  }
}

TEST(Compose, LongChainsAreCancelledInConstantStack) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .stack_size = std::size_t{1} << 20U});
  const auto cancel_a_chain = [&] {
    const auto first = pool.submit([] {});
    Future<void> last = first;
    for (int i = 0; i < LOCKSTEP_CHAIN_LENGTH / 5; ++i)
      last = last.then(pool, [] {}).then(pool, [] {}).then(pool, [] {});
    return first.cancel() && last.is_cancelled();
  };
  EXPECT_TRUE(pool.submit(cancel_a_chain).get());
}

Future<std::thread::id> move_to(ThreadPoolExecutor& pool, std::shared_ptr<int> /*held*/ = {}) {
  co_await resume_on(pool);
  co_return std::this_thread::get_id();
}

TEST(Coroutines, ResumeOnMovesToThePoolAndAwaitGivesTheResult) {
  auto pool = single_thread_executor();
  EXPECT_EQ(move_to(pool).get(), pool.submit(std::this_thread::get_id).get());
  EXPECT_EQ(add_one(add_one(pool.submit([] { return 1; }))).get(), 3);
  const auto returns_nothing = [](Future<void> input) -> Future<void> { co_await input; };
  returns_nothing(pool.submit([] {})).get();
}

TEST(Coroutines, OneThatThePoolDropsOrRefusesIsResumedWithTheCause) {
  auto pool = single_thread_executor();
  const Occupant busy(pool);
  const auto held = std::make_shared<int>();
  const auto dropped = move_to(pool, held);
  const auto awaiting = add_one(pool.submit([] { return 1; }));
  pool.shutdown_now();
  EXPECT_THROW(dropped.get(), TaskCancelled);
  EXPECT_THROW(awaiting.get(), TaskCancelled);
  EXPECT_THROW(move_to(pool, held).get(), RejectedExecution);
  EXPECT_EQ(held.use_count(), 1);
}

TEST(Coroutines, OneIsResumedOnceThoughADecoratorRunsItsTaskTwice) {
  const auto twice = [](Task task) -> Task {
    return [task = std::move(task)]() mutable { task(), task(); };
  };
  ThreadPoolExecutor pool({.decorator = twice});
  EXPECT_NE(move_to(pool).get(), std::this_thread::get_id());
}

TEST(Coroutines, OneWhoseWorkerCannotStartIsResumedWithThatError) {
  const auto failing = [](std::uint64_t) {
    return ThreadSetup{.on_start = [] { throw StepFailed(); }};
  };
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .thread_factory = failing, .error_handler = [](const auto&) {}});
  const auto future = move_to(pool);
  finish(pool);
  EXPECT_THROW(future.get(), ThreadStartError);
}

}  // namespace
}  // namespace lockstep::tests
