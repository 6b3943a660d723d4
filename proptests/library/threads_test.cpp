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

}  // namespace
}  // namespace lockstep::tests
