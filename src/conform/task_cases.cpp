// Cases with no race, about where a task goes and what becomes of it.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "conform/cases.hpp"

namespace lockstep::conform {
namespace {

using check::Policy;
using check::PoolSpec;
using namespace std::chrono_literals;

/// Gives the pool tasks that never end, and compares where each goes with the model.
Case admission(const std::string& name, const PoolSpec& pool) {
  return {name, "the order of execute", "", pool, [pool](Session& s) {
            constexpr std::array routes{"go to a worker", "be queued", "be rejected"};
            const bool grows = pool.grow_before_queueing || s.has("always_grows");
            s.hold("run");
            std::int64_t running = 0;
            std::int64_t queued = 0;
            for (int i = 1; i <= 6; ++i) {
              s.quiesce();
              const bool has_room = std::cmp_less(queued, pool.queue.value_or(100));
              const auto expected =
                  model::expected_route({true, running, pool.core, pool.max, has_room, grows});
              const std::string task = fmt::format("t{}", i);
              const bool accepted = s.ask("execute " + task) == "ok";
              s.quiesce();
              const bool is_queued = s.counters().queued > queued;
              const auto route = !accepted   ? model::Route::reject
                                 : is_queued ? model::Route::queue
                                             : model::Route::new_worker;
              Session::require(route == expected,
                               fmt::format("{} to {}, and saw it {}", task,
                                           routes[static_cast<std::size_t>(expected)],
                                           routes[static_cast<std::size_t>(route)]),
                               "admission");
              if (route == model::Route::queue) ++queued;
              if (route == model::Route::new_worker)
                s.await("run", static_cast<std::size_t>(++running));
            }
          }};
}

void add_admission(Cases& cases) {
  cases.push_back(admission("admission-fixed", {2, 2, 2}));
  cases.push_back(admission("admission-order", {1, 3, 2}));
  cases.push_back(admission("admission-order", {2, 4}));
  cases.push_back(admission("admission-hand-off", {1, 3, 0}));
  cases.push_back(
      admission("admission-grow", {.max = 3, .queue = 1, .grow_before_queueing = true}));
  cases.push_back({"core-before-idle",
                   "the order of execute",
                   "!always_grows !prestarts",
                   {2, 2},
                   [](Session& s) {
                     s.expect("execute a");
                     s.quiesce();
                     s.expect("execute b");
                     s.until_size(2, "admission");
                   }});
  cases.push_back(
      {"core-zero", "fallback-worker", "", {0, 1}, [](Session& s) { s.expect("execute a"); }});
  cases.push_back({"grow-prefers-idle",
                   "growing first",
                   "",
                   {.max = 2, .grow_before_queueing = true},
                   [](Session& s) {
                     make_idle_workers(s, 1);
                     s.occupy("a");
                     s.until_size(1);
                   }});
}

/// No point lies between a worker's wake-up and its taking a task. So each burst only makes it
/// likely that a task is queued behind another while workers sleep, and there are many bursts.
void wake_workers_in_bursts(Session& s) {
  constexpr std::size_t workers = 8;
  make_idle_workers(s, workers);
  s.hold("run");
  for (int burst = 0; burst < 25; ++burst) {
    s.hold("offer");
    for (std::size_t i = 0; i < workers; ++i)
      s.call(fmt::format("c{}", i + 1), fmt::format("execute b{}_{}", burst, i));
    if (s.has("queue")) {
      for (const std::string& client : s.await("offer", workers)) s.release(client);
    }
    for (std::size_t i = 0; i < workers; ++i) s.result(fmt::format("c{}", i + 1));
    s.settle();
    for (const std::string& worker : s.await("run", workers)) s.release(worker);
    s.quiesce();
  }
}

void add_queues(Cases& cases) {
  cases.push_back({"queue-order", "the queue's order", "", {}, [](Session& s) {
                     s.occupy("a");
                     for (const char* task : {"b", "c", "d"})
                       s.expect(fmt::format("execute {}", task));
                     s.finish("a");
                     s.wind_down();
                     expect_order(s.record().ran, {"a", "b", "c", "d"}, "the queue's order");
                   }});
  cases.push_back({"queue-wakes-idle", "the queue's wait", "", {3, 3}, [](Session& s) {
                     make_idle_workers(s, 3);
                     s.hold("run");
                     for (const char* task : {"a", "b", "c"})
                       s.expect(fmt::format("execute {}", task));
                     s.settle();
                   }});
  cases.push_back({"burst-wakes-all", "the queue's wait", "", {8, 8}, wake_workers_in_bursts});
  for (const std::uint32_t core : {0U, 1U}) {
    cases.push_back({"hand-off-to-idle", "hand-off", "", {core, 2, 0}, [](Session& s) {
                       make_idle_workers(s, 1);
                       s.occupy("a");
                       s.until_size(1, "admission");
                     }});
  }
  cases.push_back({"queue-frees-room", "reread-far-end", "", {1, 1, 1}, [](Session& s) {
                     s.occupy("a");
                     s.hold("run b");
                     s.expect("execute b");
                     s.finish("a");
                     s.await("run b");
                     s.expect("execute c", "ok", "admission");
                   }});
  cases.push_back({"counters", "process_worker_exit", "", {2, 2}, [](Session& s) {
                     s.occupy("a");
                     s.occupy("b");
                     s.expect("execute c");
                     s.expect_counters({"running", 2, 1, 2, 0});
                     s.wind_down();
                     s.expect_counters({"terminated", 0, 0, 2, 3});
                   }});
}

/// One worker is busy with a, b is queued, and c finds the pool full.
Case overflow(const std::string& name, Policy policy, const std::string& result,
              const Words& order) {
  return {name, "the rejection policies", "", {.queue = 1, .rejection = policy}, [=](Session& s) {
            s.occupy("a");
            s.expect("execute b");
            s.expect("execute c", result);
            s.wind_down();
            expect_order(s.record().ran, order, "the rejection policies, and the queue's order");
          }};
}

void add_policies(Cases& cases) {
  cases.push_back(overflow("abort", Policy::abort, "rejected", {"a", "b"}));
  cases.push_back(overflow("caller-runs", Policy::caller_runs, "ok", {"a", "c", "b"}));
  cases.push_back(overflow("discard", Policy::discard, "ok", {"a", "b"}));
  cases.push_back(overflow("discard-oldest", Policy::discard_oldest, "ok", {"a", "c"}));
  cases.push_back({"caller-runs-unlocked",
                   "the rejection policies",
                   "",
                   {.queue = 1, .rejection = Policy::caller_runs},
                   [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.hold("run");
                     s.call("c1", "execute c");
                     s.await("run c");
                     s.finish("a");
                     s.await("run b");
                   }});
  cases.push_back({"caller-runs-after-shutdown",
                   "the rejection policies",
                   "",
                   {.rejection = Policy::caller_runs},
                   [](Session& s) {
                     s.expect("shutdown");
                     s.expect("execute a");
                   }});
  cases.push_back({"discard-oldest-after-shutdown",
                   "the rejection policies",
                   "",
                   {.queue = 1, .rejection = Policy::discard_oldest},
                   [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.expect("shutdown");
                     s.expect("execute c");
                     s.wind_down();
                     expect_order(s.record().ran, {"a", "b"}, "the rejection policies");
                   }});
  cases.push_back({"block-many",
                   "wake-blocked-callers",
                   "",
                   {.queue = 1, .rejection = Policy::block},
                   [](Session& s) {
                     s.occupy("a");
                     s.hold("run");
                     s.expect("execute b");
                     const Words callers{"c1", "c2", "c3"};
                     const auto until_blocked = [&](std::ptrdiff_t count) {
                       s.until(
                           [&] {
                             const auto now = std::ranges::count_if(
                                 callers, [&](const std::string& c) { return s.is_blocked(c); });
                             return now == count
                                        ? ""
                                        : fmt::format(
                                              "expected {} callers to wait for room, and got {}",
                                              count, now);
                           },
                           "admission");
                     };
                     for (const std::string& caller : callers) s.call(caller, "execute t" + caller);
                     until_blocked(3);
                     s.finish("a");
                     until_blocked(2);
                     s.expect("shutdown");
                     until_blocked(0);
                   }});
  cases.push_back(
      {"block",
       "the rejection policies",
       "",
       {.queue = 1, .rejection = Policy::block},
       [](Session& s) {
         s.occupy("a");
         s.hold("run b");
         s.expect("execute b");
         s.call("c1", "execute c");
         s.finish("a");
         Session::require(s.result("c1") == "ok", "c to be accepted once there is room");
         s.call("c1", "execute d");
         s.expect("shutdown");
         Session::require(s.result("c1") == "rejected", "shutdown to reject the waiting d");
         s.wind_down();
         s.expect("execute e", "rejected");
       }});
  cases.push_back({"jdk-discard-oldest",
                   "the rejection policies",
                   "",
                   {.queue = 0, .rejection = Policy::discard_oldest},
                   [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b", "ok", "admission");
                   }});
}

void add_futures(Cases& cases) {
  cases.push_back({"future-result", "run_worker", "futures", {}, [](Session& s) {
                     s.answer("run b", "throw");
                     s.expect("submit a");
                     s.expect("submit b");
                     s.wind_down();
                     s.expect("future a", "returned");
                     s.expect("future b", "threw");
                   }});
  cases.push_back({"cancel", "clear-stale-interrupt", "futures", {}, [](Session& s) {
                     s.occupy("a", "submit");
                     s.expect("submit b");
                     s.expect("submit c");
                     s.expect("cancel b", "yes");
                     s.expect("cancel a", "yes");
                     s.wind_down();
                     s.expect("cancel c", "no");
                     s.expect("future a", "cancelled");
                     expect_order(s.record().ran, {"a", "c"}, "futures");
                   }});
  cases.push_back({"remove", "remove-terminates", "remove", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.expect("remove a", "no");
                     s.expect("remove b", "yes");
                     s.expect("remove b", "no");
                   }});
  cases.push_back({"remove-frees-room", "remove", "remove", {1, 1, 2}, [](Session& s) {
                     s.occupy("a");
                     for (const char* task : {"b", "c"}) s.expect(fmt::format("execute {}", task));
                     s.expect("remove c", "yes");
                     s.expect("execute d", "ok", "admission");
                   }});
  cases.push_back({"future-keeps-worker", "futures", "futures factory", {}, [](Session& s) {
                     s.answer("run a", "throw");
                     s.expect("submit a");
                     s.quiesce();
                     s.occupy("b");
                     Session::require(s.record().threads_started == 1,
                                      "an exception in a future not to end its worker");
                   }});
  for (const Policy policy : {Policy::discard, Policy::caller_runs}) {
    cases.push_back({"jdk-pending-future",
                     "dropped-task-cancels",
                     "futures",
                     {.rejection = policy},
                     [](Session& s) {
                       s.expect("shutdown");
                       s.expect("submit a");
                     }});
  }
  cases.push_back(
      {"jdk-pending-future", "dropped-task-cancels", "futures shutdown_now", {}, [](Session& s) {
         s.occupy("a");
         s.expect("submit b");
         s.expect("shutdown_now", "ok b");
       }});
}

void add_exceptions(Cases& cases) {
  cases.push_back({"hooks", "run_worker", "hooks", {}, [](Session& s) {
                     s.occupy("a");
                     s.answer("run b", "throw");
                     s.answer("before c", "throw");
                     for (const char* task : {"b", "c", "d"})
                       s.expect(fmt::format("execute {}", task));
                     s.wind_down();
                     expect_order(s.record().hooks,
                                  {"before a", "run a", "after a", "before b", "run b", "after b",
                                   "before c", "before d", "run d", "after d", "terminated"},
                                  "run_worker");
                   }});
  cases.push_back({"throw-keeps-pool", "abrupt-releases, abrupt-replaced", "", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.finish("a", "throw");
                   }});
  cases.push_back({"throw-keeps-core", "abrupt-replaced", "", {}, [](Session& s) {
                     s.release(s.occupy("a"), "throw");
                     s.quiesce();
                     s.until_size(1, "core-floor");
                   }});
  cases.push_back({"throw-is-counted", "the counters", "", {}, [](Session& s) {
                     s.release(s.occupy("a"), "throw");
                     s.wind_down();
                     s.expect_counters({"terminated", 0, 0, 1, 1});
                   }});
  cases.push_back({"after-hook-throws", "run_worker", "hooks", {}, [](Session& s) {
                     s.answer("after a", "throw");
                     s.occupy("a");
                     s.expect("execute b");
                   }});
  for (const std::string stop : {"shutdown", "shutdown_now"}) {
    cases.push_back({"last-worker-dies",
                     "abrupt-releases before exit-terminates",
                     stop == "shutdown" ? "" : stop,
                     {},
                     [=](Session& s) {
                       s.occupy("a");
                       s.expect(stop);
                       s.finish("a", "throw");
                     }});
  }
  cases.push_back({"throw-after-shutdown", "shutdown-admits-drainer", "", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.expect("shutdown");
                     s.finish("a", "throw");
                   }});
  cases.push_back(
      {"throw-above-core", "abrupt-replaced", "factory !survives_throw", {1, 2, 0}, [](Session& s) {
         s.occupy("a");
         s.occupy("b");
         s.hold("exit");
         s.finish("b", "throw");
         s.await("exit");
         s.until_size(2, "core-floor");
       }});
}

}  // namespace

Cases task_cases() {
  Cases cases;
  for (const auto add : {add_admission, add_queues, add_policies, add_futures, add_exceptions})
    add(cases);
  return cases;
}

}  // namespace lockstep::conform
