// Small promises of docs/api.md about coroutines, each of which a mutant could break.
#include <coroutine>
#include <optional>

#include "../support.hpp"

namespace lockstep::tests::contracts {
namespace {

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

/// A coroutine of another library. It starts at once, and is destroyed with this object.
class Foreign {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming): the language's name
    Foreign get_return_object() { return Foreign(*this); }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };

  Foreign(Foreign&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  ~Foreign() {
    if (coroutine_) coroutine_.destroy();
  }

 private:
  explicit Foreign(promise_type& promise)
      : coroutine_(std::coroutine_handle<promise_type>::from_promise(promise)) {}
  std::coroutine_handle<> coroutine_;
};

Foreign hops_and_awaits(AnyPool pool, Future<void> awaited, Log& log) {
  co_await ready_future();
  co_await resume_on(pool);
  log.add("on the pool");
  co_await awaited;
  log.add("resumed");
}

TEST(Contracts, ACoroutineOfAnotherLibraryMayHopAwaitAndBeDestroyed) {
  for (const bool is_destroyed : {false, true}) {
    auto pool = single_thread_executor();
    Log log;
    const Promise<void> awaited;
    std::optional coroutine = hops_and_awaits(pool, awaited.future(), log);
    pool.wait_idle();
    if (is_destroyed) coroutine.reset();
    awaited.set_value();
    pool.wait_idle();
    EXPECT_EQ(log.entries().back(), is_destroyed ? "on the pool" : "resumed");
  }
}

/// Gives the thread on which it goes on after the last.
Future<std::thread::id> await_each(std::vector<Future<void>> futures) {
  for (const auto& future : futures) co_await future;
  co_return std::this_thread::get_id();
}

std::thread::id worker_of(const AnyPool& pool) {
  return pool.submit([] { return std::this_thread::get_id(); }).get();
}

TEST(Contracts, ACoroutineOnNoPoolDoesNotJoinThePoolWhoseTaskCompletesItsPromise) {
  auto pool = single_thread_executor();
  const Promise<void> first;
  const Promise<void> second;
  auto once = await_each({first.future()});
  auto twice = await_each({first.future(), second.future()});
  EXPECT_TRUE(pool.submit([&] { return first.set_value() && once.is_done(); }).get());
  second.set_value();
  EXPECT_EQ(twice.get(), std::this_thread::get_id());
}

TEST(Contracts, ACoroutineOnNoPoolStaysOnThePoolOfTheWorkUnlessThatIsATimer) {
  const auto ends_on = [](const AnyPool& pool, auto& owner) {
    const Promise<void> later;
    Occupant busy(owner);
    auto coroutine = await_each({pool.submit([] {}), later.future()});
    busy.release();
    owner.wait_idle();
    later.set_value();
    return coroutine.get();
  };
  auto pool = single_thread_executor();
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  EXPECT_EQ(ends_on(pool, pool), worker_of(pool));
  EXPECT_EQ(ends_on(timers, timers), std::this_thread::get_id());

  const Promise<void> first;
  const Promise<void> second;
  auto at_home = timers.submit([&] { return await_each({first.future(), second.future()}); }).get();
  first.set_value();
  timers.wait_idle();
  second.set_value();
  EXPECT_EQ(at_home.get(), worker_of(timers));
}

TEST(Contracts, AfterAJoinOfATimerAndATaskACoroutineGoesOnOnTheTasksPool) {
  auto pool = single_thread_executor();
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  Occupant busy(timers);
  const auto timer = timers.submit([] {});
  const auto task = pool.submit([] {});
  auto one_way = await_each({when_all(std::vector{timer, task})});
  auto other_way = await_each({when_all(std::vector{task, timer})});
  const Promise<void> promise;
  auto with_promise = await_each({when_all(std::vector{timer, promise.future()})});
  busy.release();
  timers.wait_idle();  // So that this thread, and not their worker, completes the last join.
  promise.set_value();
  EXPECT_EQ(one_way.get(), worker_of(pool));
  EXPECT_EQ(other_way.get(), worker_of(pool));
  EXPECT_EQ(with_promise.get(), worker_of(timers));
}

TEST(Contracts, AfterAShutdownOnlyItsOwnPoolOrStrandCanResumeACoroutine) {
  enum class By : std::uint8_t { own_task, outsider, own_task_after_stop };
  for (const bool is_strand : {false, true}) {
    for (const By by : {By::own_task, By::outsider, By::own_task_after_stop}) {
      auto pool = single_thread_executor();
      const AnyPool home = is_strand ? AnyPool(Strand(pool)) : AnyPool(pool);
      const Promise<void> awaited;
      auto suspended = home.submit([&] { return await(awaited.future()); }).get();
      if (by == By::outsider) {
        const Occupant busy(pool);
        pool.shutdown();
        awaited.set_value();
      } else {
        home.execute([&] {
          by == By::own_task ? pool.shutdown() : void(pool.shutdown_now());
          awaited.set_value();
        });
      }
      if (by == By::own_task) {
        EXPECT_NO_THROW(suspended.get()) << is_strand;
      } else {
        EXPECT_THROW(suspended.get(), RejectedExecution) << is_strand;
      }
      pool.await_termination();
    }
  }
}

TEST(Contracts, AStoppedPoolsStrandRefusesACoroutineAtOnceEvenFromItsOwnTask) {
  auto pool = single_thread_executor();
  const Strand strand(pool);
  const Promise<void> awaited;
  auto suspended = strand.submit([&] { return await(awaited.future()); }).get();
  bool was_refused_at_once = false;
  strand.execute([&] {
    pool.shutdown_now();
    awaited.set_value();
    was_refused_at_once = suspended.is_done();
  });
  pool.await_termination();
  EXPECT_TRUE(was_refused_at_once);
  EXPECT_THROW(suspended.get(), RejectedExecution);
}

Future<void> hop(AnyPool pool, int times = 1) {
  for (int i = 0; i < times; ++i) co_await resume_on(pool);
}

TEST(Contracts, ARefusedHopIsCountedOnceAndNotDecorated) {
  std::atomic<int> decorated_runs = 0;
  const auto count = [&](Task task) -> Task {
    return [&, task = std::move(task)]() mutable { ++decorated_runs, task(); };
  };
  ThreadPoolExecutor pool({.core_pool_size = 1, .decorator = count});
  auto refused = pool.submit([&] { return pool.shutdown(), hop(pool); }).get();
  EXPECT_THROW(refused.get(), RejectedExecution);
  EXPECT_EQ(pool.rejected_task_count(), 1U);
  EXPECT_EQ(decorated_runs, 1);
}

TEST(Contracts, ADecoratorsErrorIsReportedWhenAShutDownPoolResumesInPlace) {
  std::atomic<int> errors = 0;
  bool throws = false;
  const auto decorate = [&](Task task) -> Task {
    return [throws, task = std::move(task)]() mutable {
      task();
      if (throws) throw std::runtime_error("decorator");
    };
  };
  ThreadPoolExecutor pool({.core_pool_size = 1,
                           .error_handler = [&](const std::exception_ptr&) { ++errors; },
                           .decorator = decorate});
  Gate is_shut_down;
  const auto work = pool.submit([&] { is_shut_down.wait(); });
  throws = true;
  auto coroutine = await(work);
  pool.shutdown();
  is_shut_down.open();
  coroutine.get();
  pool.await_termination();
  EXPECT_EQ(errors, 1);
}

TEST(Contracts, AHopOrAContinuationThatIsAWorkersLastActIsNotQueued) {
  const auto queue = std::make_shared<HookedQueue>(10);
  std::atomic<int> pushes = 0;
  queue->after_push = [&] { ++pushes; };
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue = queue});
  Occupant busy(pool);
  auto hops = hop(pool, 5);
  busy.release();
  hops.get();
  Gate chained;
  auto chain = pool.submit([&] { chained.wait(); }).then(pool, [] {}).then(pool, [] {});
  chained.open();
  chain.get();
  EXPECT_EQ(pushes, 2);
}

Future<void> hop_until_stopped(AnyPool pool) {
  for (;;) co_await resume_on(pool);
}

TEST(Contracts, AWorkerThatGoesFromHopToHopStillObeysALowerMaximum) {
  auto pool = fixed_thread_pool(2);
  const Occupant busy(pool);
  auto endless = hop_until_stopped(pool);
  until([&] { return pool.completed_task_count() > 0 || pool.active_count() == 2; });
  pool.set_pool_sizes(1, 1);
  until([&] { return pool.pool_size() == 1; });
  EXPECT_TRUE(endless.cancel());
}

TEST(Contracts, AnAwaiterThatHasThrownMayBeAwaitedAgain) {
  auto pool = single_thread_executor();
  const Promise<int> promise;
  const auto tries_twice = [&]() -> Future<int> {
    const auto awaiter = operator co_await(promise.future());
    EXPECT_THROW(co_await awaiter, RejectedExecution);
    co_return co_await awaiter;
  };
  auto suspended = pool.submit([&] { return tries_twice(); }).get();
  finish(pool);
  promise.set_value(3);
  EXPECT_EQ(suspended.get(), 3);
}

TEST(Contracts, OnlyATimeLimitPassesFromACoroutineToWhatItAwaits) {
  ScheduledThreadPoolExecutor timers({.core_pool_size = 1});
  const Promise<void> awaited;
  const std::stop_token stop = awaited.stop_token();
  await(awaited.future()).cancel();
  EXPECT_FALSE(stop.stop_requested());
  auto limited = timers.with_timeout(await(awaited.future()), 1ms);
  EXPECT_THROW(limited.get(), TimeoutError);
  EXPECT_TRUE(stop.stop_requested());
  limited.await_end();
}

TEST(Contracts, ACoroutineThatHasEndedKeepsNeitherWhatItAwaitedNorItsPoolsStop) {
  auto pool = single_thread_executor();
  std::optional<Promise<std::shared_ptr<int>>> promise(std::in_place);
  const auto awaits = [](auto future) -> Future<std::stop_token> {
    co_await future;
    co_return co_await this_stop_token();
  };
  auto ended = pool.submit([&] { return awaits(promise.value().future()); }).get();
  const auto value = std::make_shared<int>();
  promise.value().future().then(pool, [](const auto& /*shared*/) {});
  promise.value().set_value(value);
  promise.reset();
  pool.wait_idle();
  pool.shutdown_now();
  EXPECT_EQ(value.use_count(), 1);
  EXPECT_FALSE(ended.get().stop_requested());
}

TEST(Contracts, OnNoPoolOnlyACoroutineWithNoFuturePrintsItsError) {
  const auto throws = []() -> Future<void> {
    co_await ready_future();
    throw std::runtime_error("own");
  };
  testing::internal::CaptureStderr();
  EXPECT_TRUE(throws().is_done());
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  testing::internal::CaptureStderr();
  Task{throws}();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "own", testing::internal::GetCapturedStderr());
}

/// Completes `next`. With `after`, it then waits for that.
Future<void> pass_on(Future<void> first, Promise<void> next, Future<void> after = {}) {
  co_await first;
  next.set_value();
  if (after.valid()) after.wait();
}

TEST(Contracts, CoroutinesThatCompleteOneAnotherUseConstantStackAndMayWait) {
  for (const bool waits : {false, true}) {
    auto pool = single_thread_executor();
    std::vector<Promise<void>> promises(waits ? 40 : 50'000);
    std::vector<Future<void>> followers;
    for (std::size_t i = 1; i < promises.size(); ++i) {
      const auto beside = promises[i].future().then(pool, [] {});
      followers.push_back(await(promises[i].future()));
      followers.push_back(
          pass_on(promises[i - 1].future(), promises[i], waits ? beside : Future<void>()));
    }
    promises.front().set_value();
    EXPECT_TRUE(std::ranges::all_of(followers, &Future<void>::is_done));
  }
}

}  // namespace
}  // namespace lockstep::tests::contracts
