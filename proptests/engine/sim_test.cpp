// The simulator, through the interface that users have.
#include <array>
#include <csignal>
#include <cstdlib>
#include <lockstep/sim/gtest.hpp>

#include "support/kernel_alias.hpp"

namespace lockstep::sim {
namespace {

using namespace std::chrono_literals;
using testing::IsSubstring;

void lost_update() {
  atomic<int> counter;
  const auto add = [&] { counter.store(counter.load() + 1); };
  {
    const thread first(add);
    const thread second(add);
  }
  require(counter.load() == 2, "an update was lost");
}

Result replay(const std::string& token, const std::function<void()>& body) {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one real thread
  setenv("LOCKSTEP_REPLAY", token.c_str(), 1);
  Result result = search(body);
  unsetenv("LOCKSTEP_REPLAY");
  // NOLINTEND(concurrency-mt-unsafe)
  return result;
}

TEST(Sim, EveryStrategyFindsALostUpdate) {
  for (const char* strategy : {"blend", "random", "pct", "pos", "exhaustive"}) {
    const Result result = search(lost_update, {.strategy = strategy});
    EXPECT_EQ(result.kind, "assertion") << strategy;
    EXPECT_PRED_FORMAT2(IsSubstring, "an update was lost", result.report);
  }
}

TEST(Sim, ATokenRunsOnlyItsSchedule) {
  const Result found = search(lost_update);
  int runs = 0;
  const Result again = replay(found.token, [&] { ++runs, lost_update(); });
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(again.report, found.report);
  EXPECT_EQ(replay(found.token, [] { atomic<int>().load(); }).kind, "bad-token");
  EXPECT_EQ(replay(found.token + 'x', lost_update).kind, "bad-token");
}

TEST(Sim, ADeadlockSaysWhoWaitsForWhat) {
  const Result result = search([] {
    mutex left;
    mutex right;
    const auto both = [](mutex* first, mutex* second) {
      const std::scoped_lock one(*first);
      const std::scoped_lock two(*second);
    };
    const thread other(both, &left, &right);
    both(&right, &left);
  });
  EXPECT_EQ(result.kind, "deadlock");
  EXPECT_PRED_FORMAT2(IsSubstring, "main waits for a lock held by thread 1", result.report);
  EXPECT_PRED_FORMAT2(IsSubstring, "thread 1 waits for a lock held by main", result.report);
}

TEST(Sim, ReportsExceptionsEndlessRunsAndNondeterminism) {
  EXPECT_EQ(search([] { throw std::runtime_error("out"); }).kind, "exception");
  EXPECT_EQ(search(
                [] {
                  for (const atomic<bool> never; !never;) this_thread::yield();
                },
                {.max_steps = 200})
                .kind,
            "step-limit");
  int calls = 0;
  EXPECT_EQ(search([&] {
              if (++calls % 2 == 0) atomic<int>().load();
            }).kind,
            "nondeterminism");
  EXPECT_EQ(search_test([] { EXPECT_EQ(1, 2); }).kind, "assertion");
  EXPECT_EQ(search(lost_update, {.schedules = 1, .strategy = "exhaustive"}).kind, "unfinished");
}

TEST(Sim, WakesAWaiterForNoReason) {
  const Result result = search(
      [] {
        mutex lock;
        condition_variable changed;
        bool ready = false;
        const thread waiter([&] {
          std::unique_lock held(lock);
          if (!ready) changed.wait(held);  // NOLINT(bugprone-spuriously-wake-up-functions): the bug
          require(ready);
        });
        const std::scoped_lock held(lock);
        ready = true;
        changed.notify_one();
      },
      {.schedules = 50'000});
  EXPECT_EQ(result.kind, "assertion");
}

TEST(Sim, AtomicsAcceptMemoryOrders) {
  check(
      [] {
        atomic<int> value;
        value.store(1, std::memory_order_release);
        int seen = value.fetch_add(2, std::memory_order_relaxed) +
                   value.fetch_sub(1, std::memory_order_acq_rel);
        EXPECT_FALSE(value.compare_exchange_weak(seen, 5, std::memory_order_acq_rel,
                                                 std::memory_order_acquire));
        EXPECT_TRUE(value.compare_exchange_strong(seen, 5, std::memory_order_release));
        EXPECT_EQ(
            value.exchange(6, std::memory_order_relaxed) + value.load(std::memory_order_acquire),
            11);
      },
      {.schedules = 1});
}

TEST(Sim, TimeIsVirtual) {
  check([] {
    this_thread::sleep_for(24h);
    EXPECT_EQ(now(), 24h);
  });
}

TEST(Sim, EachThreadKeepsItsOwnCaughtException) {
  check([] {
    const auto handle = [](int number) {
      try {
        try {
          throw std::runtime_error(std::to_string(number));
        } catch (...) {
          this_thread::yield();
          throw;
        }
      } catch (const std::exception& error) {
        EXPECT_EQ(error.what(), std::to_string(number));
      }
    };
    const thread first(handle, 1);
    const thread second(handle, 2);
  });
}

void waits_an_hour() {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  require(pool.submit([] { return 1; }).get(1h) == 1);
}

TEST(Sim, ATimeoutFiresEarlyOnlyIfAskedAndIsShown) {
  EXPECT_EQ(search(waits_an_hour).report, "");
  const Result result = search(waits_an_hour, {.clock = Clock::any});
  EXPECT_EQ(result.kind, "exception");
  EXPECT_PRED_FORMAT2(IsSubstring, "time out at 1h", result.report);
  EXPECT_EQ(replay(result.token, waits_an_hour).report, result.report);
}

TEST(Sim, TheOrderedClockKeepsSleepsInOrderAndMovesForAThreadThatPolls) {
  for (const bool counts_its_tries : {false, true}) {
    check(
        [=] {
          atomic<int> last;
          atomic<int> tries;
          const thread early([&] {
            this_thread::sleep_for(1s);
            EXPECT_EQ(last.exchange(1), 0);
          });
          const thread late([&] {
            this_thread::sleep_for(2s);
            EXPECT_EQ(last.exchange(2), 1);
          });
          while (last != 2) tries += counts_its_tries ? 1 : 0;
        },
        {.schedules = 20});
  }
}

TEST(Sim, ATokenSurvivesAddedLoads) {
  const auto with_loads = [](int loads) {
    return [=] {
      atomic<int> counter;
      const auto add = [&] {
        for (int i = 0; i < loads; ++i) counter.load();
        counter.store(counter.load() + 1);
      };
      {
        const thread first(add);
        const thread second(add);
      }
      require(counter.load() == 2);
    };
  };
  const Result again = replay(search(with_loads(0)).token, with_loads(2));
  EXPECT_EQ(again.kind, "assertion");
  EXPECT_EQ(again.schedules, 1U);
}

TEST(Sim, TokensOfTheFirstFormatStillReplay) {
  int runs = 0;
  EXPECT_EQ(replay("sim1.04023263310TLDSf0jmkr", [&] { ++runs, lost_update(); }).kind, "assertion");
  EXPECT_EQ(runs, 1);
  // This one needs the clock of that format, under which any timeout may fire.
  EXPECT_EQ(replay("sim1.020g1h0ByWAe0euas", waits_an_hour).kind, "exception");
}

TEST(Sim, ACrashIsAFailureWithAToken) {
  const auto crashes_by = [](void (*crash)()) {
    return [=] {
      atomic<bool> ready;
      const thread other([&] { ready = true; });
      if (ready) crash();
    };
  };
  for (void (*crash)() : {+[] { std::abort(); }, +[] { (void)std::raise(SIGSEGV); }}) {
    const Result result = search(crashes_by(crash));
    EXPECT_EQ(result.kind, "crash");
    EXPECT_EQ(replay(result.token, crashes_by(crash)).report, result.report);
  }
  volatile int depth = 0;  // Written after the call, so that it cannot become a loop.
  const std::function<void()> recurse = [&] {
    recurse();
    depth = 1;
  };
  EXPECT_EQ(search(recurse).kind, "crash");
}

TEST(Sim, AnExhaustiveSearchTakesASpuriousWakeUpIfAsked) {
  const auto body = [] {
    mutex lock;
    condition_variable changed;
    const thread other([] { this_thread::yield(); });
    std::unique_lock held(lock);
    require(changed.wait_for(held, 1s) == std::cv_status::timeout);
  };
  EXPECT_TRUE(search(body, {.strategy = "exhaustive"}));
  EXPECT_EQ(search(body, {.strategy = "exhaustive", .exhaustive_spurious_wake = true}).kind,
            "assertion");
}

/// When each of four runs begins, in milliseconds, if the second takes 25 ms and the others 1.
void expect_starts(const std::vector<std::int64_t>& expected, const auto& schedule) {
  const Result result = search(
      [&] {
        std::vector<std::int64_t> starts;
        ScheduledThreadPoolExecutor pool(
            {.core_pool_size = 2, .error_handler = [](const auto&) {}});
        const auto origin = now();
        schedule(pool, [&] {
          starts.push_back((now() - origin) / 1ms);
          if (starts.size() == 4) throw std::exception();
          this_thread::sleep_for(starts.size() == 2 ? 25ms : 1ms);
        }).wait();
        require(starts == expected, testing::PrintToString(starts));
      },
      {.schedules = 50});
  EXPECT_TRUE(result) << result.report;
}

TEST(Sim, PeriodicTasksKeepTheirExactTimes) {
  using Pool = ScheduledThreadPoolExecutor;
  expect_starts({5, 15, 40, 41}, [](Pool& pool, Task task) {
    return pool.schedule_at_fixed_rate(std::move(task), 5ms, 10ms);
  });
  expect_starts({5, 15, 45, 55}, [](Pool& pool, Task task) {
    return pool.schedule_at_fixed_rate(std::move(task), 5ms, 10ms, MissedRuns::skip);
  });
  expect_starts({5, 16, 51, 62}, [](Pool& pool, Task task) {
    return pool.schedule_with_fixed_delay(std::move(task), 5ms, 10ms);
  });
}

}  // namespace
}  // namespace lockstep::sim
