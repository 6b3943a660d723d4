// Cases with no race, about shutting down.
#include <fmt/format.h>

#include "conform/cases.hpp"

namespace lockstep::conform {
namespace {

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
         s.expect_counters({"stopping", 1, 2, 1, 0});
         s.wind_down();
         expect_order(s.record().ran, {"a", "b", "c"}, "the queue's order");
       }});
  cases.push_back(
      {"shutdown-wakes-idle", "shutdown-wakes-idle, exit-terminates", "", {2, 2}, [](Session& s) {
         s.occupy("a");
         s.release(s.occupy("b"));
         s.quiesce();
         s.expect("shutdown");
         s.until_size(1);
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
                     if (s.has("shutdown_now")) s.expect("shutdown_now");
                     s.counters();
                   }});
  for (const std::string stop : {"shutdown", "shutdown_now"}) {
    cases.push_back({"idle-pool-ends",
                     "shutdown-wakes-idle, pass-the-interrupt, exit-terminates",
                     stop == "shutdown" ? "" : stop,
                     {3, 3},
                     [=](Session& s) {
                       make_idle_workers(s, 3);
                       s.expect(stop);
                     }});
  }
  cases.push_back({"both-shutdowns", "advance", "shutdown_now", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.expect("shutdown");
                     s.expect("shutdown_now", "ok b");
                     s.expect("shutdown");
                   }});
}

void add_interrupts(Cases& cases) {
  cases.push_back({"stop-reaches-all", "shutdown_now", "shutdown_now", {3, 3}, [](Session& s) {
                     occupy_workers(s, 3);
                     s.expect("shutdown_now");
                   }});
  const auto from_a_task = [](const Words& calls) {
    return [=](Session& s) {
      s.bodies["a"] = calls;
      s.occupy("a");
    };
  };
  cases.push_back({"task-shuts-down", "busy-lock", "shutdown_now", {}, from_a_task({"shutdown"})});
  cases.push_back(
      {"task-shuts-down", "stop-interrupts", "shutdown_now", {}, from_a_task({"shutdown_now"})});
  cases.push_back(
      {"task-calls-setter", "busy-lock", "shutdown_now setters", {}, from_a_task({"set_core 0"})});
}

void add_waiters(Cases& cases) {
  cases.push_back({"termination-wakes-all", "try_terminate", "", {}, [](Session& s) {
                     s.occupy("a");
                     for (const char* waiter : {"c1", "c2", "c3"})
                       s.call(waiter, "await_termination");
                     s.quiesce();
                     s.expect("shutdown");
                     s.quiesce();
                   }});
  cases.push_back({"hook-before-waiters", "try_terminate", "hooks", {}, [](Session& s) {
                     s.call("c1", "await_termination");
                     s.quiesce();
                     s.hold("terminated");
                     s.call("c2", "shutdown");
                     s.await("terminated");
                     s.quiesce();
                   }});
}

}  // namespace

Cases stop_cases() {
  Cases cases;
  for (const auto add : {add_stopping, add_interrupts, add_waiters}) add(cases);
  return cases;
}

}  // namespace lockstep::conform
