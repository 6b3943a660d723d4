// Cases with no race, and so with one right answer.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "conform/cases.hpp"

namespace lockstep::conform {
namespace {

using check::Policy;
using check::PoolSpec;
using Cases = std::vector<Case>;

void expect_size(Session& s, std::int64_t size) {
  s.until_counters(fmt::format("a pool size of {}", size),
                   [=](const Counters& now) { return now.size == size; });
}

void expect_order(const Words& seen, const Words& expected) {
  Session::require(seen == expected,
                   fmt::format("[{}], not [{}]", fmt::join(expected, ", "), fmt::join(seen, ", ")));
}

/// Gives the pool tasks that never end, and compares where each goes with the model.
Case admission(const std::string& name, const PoolSpec& pool) {
  return {name, "the order of execute", "", pool, [pool](Session& s) {
            constexpr std::array routes{"go to a new worker", "be queued", "be rejected"};
            s.hold("run");
            for (int i = 1; i <= 6; ++i) {
              const Counters before = s.counters();
              const bool has_room = std::cmp_less(before.queued, pool.queue.value_or(100));
              const auto expected = model::expected_route(
                  {true, before.size, pool.core, pool.max, has_room, pool.grow_before_queueing});
              const bool accepted = s.ask(fmt::format("execute t{}", i)) == "ok";
              const Counters after = s.counters();
              const auto route = !accepted                  ? model::Route::reject
                                 : after.size > before.size ? model::Route::new_worker
                                                            : model::Route::queue;
              Session::require(
                  route == expected,
                  fmt::format("t{} to {}, not to {}", i, routes[static_cast<std::size_t>(expected)],
                              routes[static_cast<std::size_t>(route)]));
              s.await("run", static_cast<std::size_t>(after.size));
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
  cases.push_back({"core-before-idle", "the order of execute", "", {2, 2}, [](Session& s) {
                     s.expect("execute a");
                     s.settle();
                     s.expect("execute b");
                     expect_size(s, 2);
                   }});
  cases.push_back(
      {"core-zero", "fallback-worker", "", {0, 1}, [](Session& s) { s.expect("execute a"); }});
  cases.push_back({"queue-frees-room", "reread-far-end", "", {1, 1, 1}, [](Session& s) {
                     s.occupy("a");
                     s.hold("run b");
                     s.expect("execute b");
                     s.finish("a");
                     s.await("run b");
                     s.expect("execute c");
                   }});
  cases.push_back({"counters", "process_worker_exit", "", {2, 2}, [](Session& s) {
                     s.occupy("a");
                     s.occupy("b");
                     s.expect("execute c");
                     s.expect("counters", "running 2 1 2 0");
                     s.wind_down();
                     s.expect("counters", "terminated 0 0 2 3");
                   }});
}

/// One worker is busy with a, b is queued, and c finds the pool full.
Case overflow(const std::string& name, Policy policy, const std::string& result,
              const Words& order) {
  return {name, "the rejection policy", "", {.queue = 1, .rejection = policy}, [=](Session& s) {
            s.occupy("a");
            s.expect("execute b");
            s.expect("execute c", result);
            s.wind_down();
            expect_order(s.record().ran, order);
          }};
}

void add_policies(Cases& cases) {
  cases.push_back(overflow("abort", Policy::abort, "rejected", {"a", "b"}));
  cases.push_back(overflow("caller-runs", Policy::caller_runs, "ok", {"a", "c", "b"}));
  cases.push_back(overflow("discard", Policy::discard, "ok", {"a", "b"}));
  cases.push_back(overflow("discard-oldest", Policy::discard_oldest, "ok", {"a", "c"}));
  cases.push_back({"caller-runs-unlocked",
                   "the rejection policy",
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
                   "the rejection policy",
                   "",
                   {.rejection = Policy::caller_runs},
                   [](Session& s) {
                     s.expect("shutdown");
                     s.expect("execute a");
                   }});
  cases.push_back(
      {"block",
       "the rejection policy",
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
                   "the rejection policy",
                   "",
                   {.queue = 0, .rejection = Policy::discard_oldest},
                   [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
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
                     expect_order(s.record().ran, {"a", "c"});
                   }});
  cases.push_back({"remove", "remove-terminates", "remove", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.expect("remove a", "no");
                     s.expect("remove b", "yes");
                     s.expect("remove b", "no");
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
                                   "before c", "before d", "run d", "after d", "terminated"});
                   }});
  cases.push_back({"throw-keeps-pool", "abrupt-releases, abrupt-replaced", "", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.finish("a", "throw");
                   }});
  cases.push_back({"throw-after-shutdown", "shutdown-admits-drainer", "", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.expect("shutdown");
                     s.finish("a", "throw");
                   }});
  cases.push_back({"throw-above-core", "abrupt-replaced", "factory", {1, 2, 0}, [](Session& s) {
                     s.occupy("a");
                     s.occupy("b");
                     s.hold("exit");
                     s.finish("b", "throw");
                     s.await("exit");
                     expect_size(s, 2);
                   }});
}

void add_sizes(Cases& cases) {
  cases.push_back({"keep-alive", "get_task", "", {1, 2, 1, 20}, [](Session& s) {
                     s.hold("run");
                     for (const char* task : {"a", "b", "c"})
                       s.expect(fmt::format("execute {}", task));
                     const Words workers = s.await("run", 2);
                     s.stop_holding("run");
                     for (const std::string& worker : workers) s.release(worker);
                     s.settle();
                     expect_size(s, 1);
                   }});
  cases.push_back({"core-stays", "retire-by-cas", "queue factory", {1, 3, 0}, [](Session& s) {
                     for (const char* task : {"a", "b", "c"}) s.occupy(task);
                     s.hold("wait");
                     s.hold("exit");
                     for (const char* task : {"a", "b", "c"}) s.finish(task);
                     std::size_t gone = 0;
                     for (const std::string& worker : s.await("wait timed", 3)) {
                       s.release(worker, "expire");
                       if (++gone < 3) s.await("exit", gone);
                     }
                     s.await("wait untimed");
                     expect_size(s, 1);
                   }});
  cases.push_back({"core-times-out",
                   "get_task",
                   "",
                   {.keep_alive_ms = 20, .allow_core_timeout = true},
                   [](Session& s) {
                     s.expect("execute a");
                     expect_size(s, 0);
                     s.expect("execute b");
                   }});
  cases.push_back({"setters", "busy-lock", "setters", {1, 2}, [](Session& s) {
                     s.expect("set_max 0", "threw");
                     s.occupy("a");
                     s.expect("execute b");
                     s.expect("set_core 2");
                     s.until_counters("the new core worker to take b",
                                      [](const Counters& now) { return now.completed == 1; });
                     s.expect("set_max 1", "threw");
                     s.expect("set_core 1");
                     s.expect("set_max 1");
                     expect_size(s, 1);
                   }});
  cases.push_back({"prestart", "add_worker", "setters", {2, 3}, [](Session& s) {
                     for (int i = 0; i < 3; ++i) s.expect("prestart");
                     s.expect("counters", "running 2 0 2 0");
                   }});
}

void add_stopping(Cases& cases) {
  cases.push_back({"shutdown-unused", "try_terminate", "", {}, [](Session& s) {
                     s.call("c1", "await_termination");
                     s.expect("shutdown");
                   }});
  cases.push_back(
      {"shutdown-drains", "shutdown-drains, exit-terminates, busy-lock", "", {}, [](Session& s) {
         s.occupy("a");
         for (const char* task : {"b", "c"}) s.expect(fmt::format("execute {}", task));
         s.expect("shutdown");
         s.expect("execute d", "rejected");
         s.expect("counters", "stopping 1 2 1 0");
         s.wind_down();
         expect_order(s.record().ran, {"a", "b", "c"});
       }});
  cases.push_back(
      {"shutdown-wakes-idle", "shutdown-wakes-idle, exit-terminates", "", {2, 2}, [](Session& s) {
         s.occupy("a");
         s.expect("execute b");
         s.settle();
         s.expect("shutdown");
         expect_size(s, 1);
         s.until([&] { return s.record().threads <= 1 ? "" : "expected the idle worker to end"; });
         Session::require(s.counters().state == "stopping",
                          "the pool not to terminate while a runs");
       }});
  cases.push_back({"shutdown-now", "stop-interrupts", "shutdown_now", {}, [](Session& s) {
                     s.occupy("a");
                     for (const char* task : {"b", "c"}) s.expect(fmt::format("execute {}", task));
                     s.expect("shutdown_now", "ok b c");
                     s.expect("execute d", "rejected");
                   }});
  cases.push_back({"shutdown-twice", "advance", "", {}, [](Session& s) {
                     s.wind_down();
                     s.expect("shutdown");
                     s.expect("counters", "terminated 0 0 0 0");
                   }});
}

}  // namespace

std::vector<Case> exact_cases() {
  Cases cases;
  for (const auto add :
       {add_admission, add_policies, add_futures, add_exceptions, add_sizes, add_stopping})
    add(cases);
  return cases;
}

}  // namespace lockstep::conform
