// How threads start and end.
#include <pthread.h>

#include <array>
#include <atomic>
#include <latch>

#include "support.hpp"

namespace lockstep::tests {
namespace {

/// Calls `action` as the current thread's own variables are destroyed.
void at_thread_end(std::function<void()> action) {
  static thread_local const std::shared_ptr<void> kept(
      nullptr, [action = std::move(action)](void*) { action(); });
}

TEST(Threads, EndSideBySideAndBeforeTheDestructorReturns) {
  constexpr int size = 8;
  std::latch all_ending(size);
  std::atomic<int> ended = 0;
  {
    auto pool = fixed_thread_pool(size);
    for (int i = 0; i < size; ++i) {
      pool.execute([&] {
        at_thread_end([&] {
          all_ending.arrive_and_wait();
          ++ended;
        });
      });
    }
  }
  EXPECT_EQ(ended, size);
}

TEST(Threads, NewOnesWaitWhileManyAreStillEnding) {
  std::atomic<int> runs = 0;
  Gate may_end;
  ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = [](const auto&) {}});
  for (int i = 0; i < 50; ++i) {
    pool.execute([&] {
      at_thread_end([&] { may_end.wait(); });
      ++runs;
      throw std::runtime_error("ends the worker");
    });
  }
  // Six may be alive. Each after that waits its limit of a second, so no task is stuck for good.
  until([&] { return runs >= 6; });
  const auto start = std::chrono::steady_clock::now();
  const int before = runs;
  until([&] { return runs >= before + 2; });
  EXPECT_GE(std::chrono::steady_clock::now() - start, 1s);
  may_end.open();
  finish(pool);
  EXPECT_EQ(runs, 50);
}

TEST(Threads, AThrowingOnStartIsAFailedStart) {
  Log log;
  Gate queued;
  ThreadPoolExecutor pool({.core_pool_size = 1,
                           .thread_factory =
                               [&](std::uint64_t number) {
                                 const auto on_start = [&, number] {
                                   queued.wait();
                                   if (number == 1) throw std::domain_error("no connection");
                                 };
                                 return ThreadSetup{"", on_start,
                                                    log.task("exit " + std::to_string(number))};
                               },
                           .error_handler = log.errors()});
  const auto first = pool.submit(log.task("first"));
  pool.execute(log.task("second"));
  queued.open();
  EXPECT_THROW(first.get(), ThreadStartError);
  finish(pool);
  until([&] { return log.entries().size() == 3; });
  EXPECT_EQ(log.entries(), (Entries{"no connection", "second", "exit 2"}));
}

TEST(Threads, IfEveryOnStartThrowsEveryTaskIsFailed) {
  ThreadPoolExecutor pool({.core_pool_size = 0,
                           .thread_factory =
                               [](std::uint64_t) {
                                 return ThreadSetup{
                                     .on_start = [] { throw std::domain_error("no"); }};
                               },
                           .error_handler = [](const auto&) {}});
  for (int i = 0; i < 10; ++i) EXPECT_THROW(pool.submit([] {}).get(), ThreadStartError);
  finish(pool);
}

// libc++ cannot pass on the C library's unwinding from a `catch`.
#ifdef __linux__
#ifdef __GLIBCXX__
[[noreturn]] void end_thread() { pthread_exit(nullptr); }

TEST(Threads, ATaskOrHookMayEndItsThread) {
  for (const std::string place :
       {"on_start", "before", "task", "cancel", "after", "handler", "on_exit"}) {
    SCOPED_TRACE(place);
    std::atomic<bool> is_first = true;
    std::atomic<int> exits = 0;
    Log log;
    const auto reach = [&](const char* here) {
      if (place == here && is_first.exchange(false)) end_thread();
    };
    {
      ThreadPoolExecutor pool(
          {.core_pool_size = 1,
           .thread_factory =
               [&](std::uint64_t) {
                 return ThreadSetup{"", [&] { reach("on_start"); },
                                    [&] { ++exits, reach("on_exit"); }};
               },
           .error_handler = [&](const auto& error) { reach("handler"), log.errors()(error); },
           .before_execute = [&](const Task&) { reach("before"); },
           .after_execute = [&](const Task&, const auto&) { reach("after"); }});
      pool.execute([&] {
        reach("task");
        if (place == "handler") throw std::runtime_error("for the handler");
        if (place != "cancel") return;
        pthread_cancel(pthread_self());
        pthread_testcancel();
      });
      EXPECT_EQ(pool.submit([] { return 1; }).get(), 1);
      finish(pool);
      EXPECT_EQ(pool.completed_task_count(), place == "on_start" ? 1U : 2U);
    }
    EXPECT_EQ(exits, place == "on_start" || place == "on_exit" ? 1 : 2);
    if (place != "on_exit") {
      EXPECT_EQ(log.entries().at(0), "a task or hook ended its worker's thread");
    }
  }
}

TEST(Threads, OneThatIsEndedAndCannotBeReplacedFailsTheQueue) {
  Gate queued;
  ThreadPoolExecutor pool({.core_pool_size = 1,
                           .thread_factory =
                               [](std::uint64_t number) {
                                 return number == 1 ? std::optional(ThreadSetup{}) : std::nullopt;
                               },
                           .error_handler = [](const auto&) {}});
  const auto ending = pool.submit([&] { queued.wait(), end_thread(); });
  const auto behind = pool.submit([] {});
  queued.open();
  EXPECT_THROW(ending.get(), TaskCancelled);
  EXPECT_THROW(behind.get(), ThreadStartError);
  finish(pool);
}

TEST(Threads, CancellingAWorkerWaitsForItsNextTask) {
  ThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = [](const auto&) {}});
  const auto worker = pool.submit([] { return std::pair(pthread_self(), gettid()); }).get();
  until([&] { return is_asleep(worker.second); });
  pthread_cancel(worker.first);
  EXPECT_THROW(pool.submit(pthread_testcancel).get(), TaskCancelled);
  EXPECT_EQ(pool.submit([] { return 1; }).get(), 1);
}
#endif

TEST(Threads, ALongNameKeepsItsNumber) {
  ThreadPoolExecutor pool({.thread_factory = named_threads("a-rather-long-prefix")});
  EXPECT_EQ(pool.submit([] { return status("Name", thread_folder(gettid())); }).get(),
            "a-rather-long-1");
  using detail::short_thread_name;
  EXPECT_EQ(short_thread_name("a-rather-long-prefix-1234"), "a-rather-l-1234");
  EXPECT_EQ(short_thread_name("ééééééééé-1"), "éééééé-1");
  EXPECT_EQ(short_thread_name("12345678901234567"), "345678901234567");
}
#endif

/// Gives a thread for the first `threads` calls, and then nothing.
ThreadFactory counting_factory(std::atomic<std::uint64_t>& calls, std::uint64_t threads) {
  return [&calls, threads](std::uint64_t) {
    return ++calls <= threads ? std::optional(ThreadSetup{}) : std::nullopt;
  };
}

TEST(Threads, AFailedStartBesideAWorkerFailsNoTaskAndIsNotTriedAgain) {
  for (const bool grows_first : {false, true}) {
    std::atomic<std::uint64_t> calls = 0;
    ThreadPoolExecutor pool({.core_pool_size = 2,
                             .grow_before_queueing = grows_first,
                             .thread_factory = counting_factory(calls, 1)});
    Occupant occupant(pool);
    const auto first = pool.submit([] { return 1; });
    const auto second = pool.submit([] { return 2; });
    EXPECT_FALSE(pool.prestart_core_thread());
    EXPECT_EQ(calls, grows_first ? 8U : 4U);
    occupant.release();
    EXPECT_EQ(first.get() + second.get(), 3);
  }
}

TEST(Threads, AFailedStartWithAnEmptyQueueIsNotTriedAgain) {
  std::atomic<std::uint64_t> calls = 0;
  ThreadPoolExecutor pool(
      {.core_pool_size = 0, .queue_capacity = 0, .thread_factory = counting_factory(calls, 0)});
  EXPECT_THROW(pool.execute([] {}), RejectedExecution);
  EXPECT_EQ(calls, 1U);
  EXPECT_THROW(pool.set_thread_factory(nullptr), std::invalid_argument);
  pool.set_core_pool_size(1);
  pool.set_thread_factory([](std::uint64_t) -> ThreadSetup { throw std::domain_error("no"); });
  EXPECT_THROW(pool.prestart_core_thread(), std::domain_error);
}

TEST(Threads, OneThatBacksOutWasNeverInThePool) {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  pool.set_thread_factory([&](std::uint64_t) { return pool.shutdown(), ThreadSetup{}; });
  EXPECT_THROW(pool.execute([] {}), RejectedExecution);
  EXPECT_EQ(pool.largest_pool_size(), 0U);
}

TEST(Threads, AKilledWorkerEndsOnceItIsReplaced) {
  Gate ended;
  ThreadPoolExecutor pool(
      {.core_pool_size = 1,
       .maximum_pool_size = 2,
       .thread_factory =
           [&](std::uint64_t) { return ThreadSetup{.on_exit = [&] { ended.open(); }}; },
       .error_handler = [](const auto&) {}});
  pool.execute([] { throw std::runtime_error("kills"); });
  ended.wait();
  EXPECT_EQ(pool.pool_size(), 1U);
}

TEST(Threads, OneAboveALoweredMaximumLeavesThoughTasksWait) {
  auto pool = fixed_thread_pool(2);
  const Occupant first(pool);
  Occupant second(pool);
  const auto queued = pool.submit([] {});
  pool.set_core_pool_size(1);
  pool.set_maximum_pool_size(1);
  second.release();
  until([&] { return pool.pool_size() == 1; });
  EXPECT_FALSE(queued.is_done());
}

#ifdef __linux__
TEST(Threads, WithNoNameKeepTheirParents) {
  ThreadPoolExecutor pool({.thread_factory = [](std::uint64_t) { return ThreadSetup{}; }});
  const auto name = [] { return status("Name", thread_folder(gettid())); };
  EXPECT_EQ(pool.submit(name).get(), name());
  EXPECT_EQ(detail::short_thread_name(std::string(20, '\x80')), "");
}
#endif

TEST(NativePlatform, AWaitKeepsItsLockAndAFarDeadlineIsNotATimeout) {
  using detail::NativePlatform;
  NativePlatform::Mutex mutex;
  NativePlatform::Condition condition;
  mutex.lock({});
  EXPECT_TRUE(condition.wait_until(mutex, NativePlatform::now() + 1h, {}, /*longest=*/1ms));
  bool was_free = true;
  NativePlatform::start_thread(
      "", [] { std::this_thread::sleep_for(5ms); }, [&] { was_free = mutex.native.try_lock(); })
      .join();
  EXPECT_FALSE(was_free);
  mutex.unlock();
}

TEST(Threads, AWorkerIsActiveUntilItsTaskIsDestroyed) {
  auto pool = single_thread_executor();
  pool.execute([held = on_destruction([&] { EXPECT_EQ(pool.active_count(), 1U); })] {});
  finish(pool);
}

TEST(Threads, AWorkerThatFailsAccountsForItselfBeforeThePoolTerminates) {
  Log log;
  Gate is_shut_down;
  const auto factory = [&](std::uint64_t) {
    return ThreadSetup{.on_start = [&] { is_shut_down.wait(), throw 1; }};
  };
  ThreadPoolExecutor pool({.core_pool_size = 1,
                           .thread_factory = factory,
                           .error_handler = [](const auto&) {},
                           .terminated = log.task("terminated")});
  pool.execute([held = on_destruction(log.task("destroyed"))] {});
  pool.shutdown();
  is_shut_down.open();
  finish(pool);
  EXPECT_EQ(log.entries(), (Entries{"destroyed", "terminated"}));
}

#if defined(__linux__) && defined(__GLIBCXX__)
TEST(Threads, OneThatIsEndedIsReportedBeforeThePoolTerminatesAndItsLastHookRuns) {
  Log log;
  {
    const auto factory = [&](std::uint64_t) { return ThreadSetup{.on_exit = log.task("exit")}; };
    ThreadPoolExecutor pool({.core_pool_size = 1,
                             .thread_factory = factory,
                             .error_handler = [&](const auto&) { log.add("error"); },
                             .terminated = log.task("terminated")});
    pool.execute([&] {
      pool.shutdown();
      pthread_exit(nullptr);
    });
  }
  EXPECT_EQ(log.entries(), (Entries{"error", "terminated", "exit"}));
}
#endif

TEST(Threads, ARefusedKeepAliveChangesNothing) {
  ThreadPoolExecutor pool({.keep_alive = 5s});
  EXPECT_THROW(pool.set_keep_alive_time(-1s), std::invalid_argument);
  EXPECT_EQ(pool.keep_alive_time(), 5s);
}

TEST(Threads, FollowARaisedCoreSizeAndALoweredMaximum) {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .maximum_pool_size = 3, .keep_alive = Timeout::forever()});
  Gate gate;
  for (int i = 0; i < 3; ++i) pool.execute([&] { gate.wait(); });
  pool.set_core_pool_size(3);
  EXPECT_EQ(pool.pool_size(), 3U);
  gate.open();
  pool.wait_idle();
  pool.set_core_pool_size(1);
  let_others_run();
  pool.set_maximum_pool_size(1);
  until([&] { return pool.pool_size() == 1; });
}

}  // namespace
}  // namespace lockstep::tests
