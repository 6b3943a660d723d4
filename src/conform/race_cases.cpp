// Forced races. One thread is held at a point, or at each of its points in turn, while another
// acts.
#include "conform/cases.hpp"

namespace lockstep::conform {
namespace {

/// Leaves client c1 inside `execute a`, holding the only slot.
void reserve_the_slot(Session& s) {
  s.hold("factory");
  s.call("c1", "execute a");
  s.catch_one("factory");
}

/// Adds a case that begins with `reserve_the_slot`. A pool that prestarts has no free core slot,
/// but if it always grows, it gives a task to a new worker even with no core.
void add_with_free_slot(Cases& cases, const std::string& name, const std::string& guards,
                        const std::function<void(Session&)>& play) {
  cases.push_back({name, guards, "factory !prestarts", {}, play});
  cases.push_back({name, guards, "factory prestarts always_grows", {0, 1}, play});
}

/// Returns a worker that has run `task` and is about to wait for another, with a timeout.
std::string idle_worker(Session& s, const std::string& task) {
  s.hold("wait timed");
  s.expect("execute " + task);
  return s.catch_one("wait timed");
}

void add_callers(Cases& cases) {
  for (const std::uint32_t core : {0U, 1U}) {
    for (const std::string stop : {"shutdown", "shutdown_now"}) {
      cases.push_back({stop == "shutdown" ? "execute-vs-shutdown" : "execute-vs-shutdown-now",
                       "recheck-after-offer, remove-terminates, failed-start-terminates",
                       stop == "shutdown" ? "queue factory" : "queue factory shutdown_now",
                       {core, 1},
                       [=](Session& s) {
                         s.advance_call("c1", "execute a");
                         s.ask(stop);
                         s.quiesce();
                       }});
    }
  }
  add_with_free_slot(cases, "late-worker-backs-out", "recheck-under-lock, failed-start-terminates",
                     [](Session& s) {
                       reserve_the_slot(s);
                       s.expect("shutdown");
                       s.release("c1");
                       Session::require(s.result("c1") == "rejected",
                                        "a to be rejected, and got " + s.result("c1"));
                     });
  for (const std::string stop : {"shutdown", "shutdown_now"}) {
    cases.push_back({"full-vs-shutdown",
                     "recheck-after-offer",
                     stop == "shutdown" ? "queue" : "queue shutdown_now",
                     {1, 1, 1},
                     [=](Session& s) {
                       s.occupy("a");
                       s.expect("execute b");
                       s.advance_call("c1", "execute c");
                       s.ask(stop);
                       s.finish("a");
                       s.quiesce();
                     }});
  }
  add_with_free_slot(cases, "jdk-back-out",
                     "last-slot-answers, terminate-waits-for-queue, shutdown-admits-drainer",
                     [](Session& s) {
                       reserve_the_slot(s);
                       s.expect("execute b");
                       s.expect("shutdown");
                     });
  cases.push_back({"execute-vs-execute",
                   "reserve-by-cas, fallback-worker",
                   "queue factory",
                   {0, 1},
                   [](Session& s) {
                     s.advance_call("c1", "execute a");
                     s.expect("execute b");
                   }});
}

void add_failed_starts(Cases& cases) {
  for (const std::string how : {"nothing", "throw"}) {
    add_with_free_slot(cases, "failed-start", "failed-start-releases", [=](Session& s) {
      reserve_the_slot(s);
      s.release("c1", how);
      s.result("c1");
      s.expect("execute b");
    });
    add_with_free_slot(cases, "failed-start-vs-shutdown", "failed-start-terminates",
                       [=](Session& s) {
                         reserve_the_slot(s);
                         s.expect("shutdown");
                         s.release("c1", how);
                       });
    add_with_free_slot(cases, "jdk-no-thread", "fail-when-no-thread, last-slot-answers",
                       [=](Session& s) {
                         reserve_the_slot(s);
                         s.expect("execute b");
                         s.answer("factory", how);
                         s.release("c1", how);
                         s.result("c1");
                         s.settle();
                       });
  }
  cases.push_back({"jdk-no-thread", "throw-only-with-task", "factory", {0, 1}, [](Session& s) {
                     s.answer("factory", "nothing");
                     s.ask("execute a");
                     s.settle();
                   }});
  cases.push_back({"jdk-no-thread", "exiting-worker-carries-on", "factory", {}, [](Session& s) {
                     s.occupy("a");
                     s.expect("execute b");
                     s.answer("factory", "nothing");
                     s.finish("a", "throw");
                     s.settle();
                     s.quiesce();
                     if (s.record().ran.size() == 2) s.expect_counters({"running", 1, 0, 1, 2});
                   }});
  cases.push_back(
      {"jdk-throws-yet-runs", "throw-only-with-task", "factory", {0, 1}, [](Session& s) {
         s.answer("factory", "throw");
         Session::require(s.ask("execute a") != "ok",
                          "the caller to hear that no thread could start, and got ok");
         s.stop_holding("factory");
         s.expect("execute b");
       }});
}

void add_workers(Cases& cases) {
  cases.push_back({"idle-vs-execute", "look-before-sleep", "queue", {}, [](Session& s) {
                     s.advance(s.occupy("a"));
                     s.expect("execute b");
                   }});
  cases.push_back({"idle-vs-two-tasks", "looker-passes-on", "queue", {2, 2}, [](Session& s) {
                     const std::string worker = s.occupy("a");
                     s.hold("wait");
                     s.expect("execute b");
                     s.release(s.catch_one("wait"));
                     s.advance(worker);
                     s.hold("run c");
                     s.expect("execute c");
                     s.expect("execute d");
                     s.release(worker);
                     s.settle();
                   }});
  cases.push_back({"timeout-vs-execute",
                   "minimum-one, last-worker-stays",
                   "queue factory",
                   {0, 1},
                   [](Session& s) {
                     s.advance(idle_worker(s, "a"), "expire");
                     s.expect("execute b");
                   }});
  for (const std::uint32_t max : {1U, 2U}) {
    cases.push_back({"timeout-vs-growing",
                     "fallback-worker",
                     "queue factory",
                     {.core = 0, .max = max, .grow_before_queueing = true},
                     [=](Session& s) {
                       if (max == 2) s.occupy("a");
                       s.occupy("b");
                       s.hold("offer");
                       s.call("c1", "execute c");
                       s.catch_one("offer");
                       s.answer("wait", "expire");
                       s.hold("exit");
                       s.finish("b");
                       s.catch_one("exit");
                       s.release("c1");
                       s.result("c1");
                       s.settle();
                     }});
  }
  cases.push_back(
      {"replacement-vs-prestart", "reserve-by-cas", "queue factory setters", {}, [](Session& s) {
         const std::string worker = s.occupy("a");
         s.hold("run");
         s.expect("execute b");
         s.expect("execute c");
         s.expect("shutdown");
         s.advance(worker, "throw");
         // Left to run, a worker too many could retire before its rival has been counted.
         s.hold("start");
         s.expect("prestart");

         s.hold("exit");
         if (s.wants_another_round()) s.release(worker);
         s.await("exit");
         Session::require(s.counters().largest == 1,
                          "the one free slot to go to only one of the two", "bounded");
       }});
}

void add_stoppers(Cases& cases) {
  for (const std::string stop : {"shutdown", "shutdown_now"}) {
    const std::string needs = stop == "shutdown" ? "queue factory" : "queue factory shutdown_now";
    cases.push_back({stop == "shutdown" ? "worker-vs-shutdown" : "worker-vs-shutdown-now",
                     "clear-stale-interrupt, stop-interrupts, shutdown-wakes-idle",
                     needs + " !prestarts",
                     {},
                     [=](Session& s) {
                       s.hold("start");
                       s.expect("execute a");
                       s.expect("execute b");
                       s.advance(s.catch_one("start"));
                       s.ask(stop);
                     }});
  }
  cases.push_back({"stop-before-start",
                   "stop-interrupts",
                   "factory shutdown_now !prestarts",
                   {},
                   [](Session& s) {
                     s.hold("start");
                     s.expect("execute a");
                     s.await("start");
                     s.expect("shutdown_now");
                   }});
  cases.push_back(
      {"two-drain-one-task", "pass-the-interrupt", "queue factory", {2, 2}, [](Session& s) {
         const std::string slow = s.occupy("a");
         s.occupy("b");
         s.hold("run c");
         s.expect("execute c");
         s.expect("shutdown");
         s.hold("empty");
         s.finish("a");
         s.catch_one("empty");
         s.finish("b");
         s.await("run c");
         s.advance(slow);
       }});
}

}  // namespace

Cases race_cases() {
  Cases cases;
  for (const auto add : {add_callers, add_failed_starts, add_workers, add_stoppers}) add(cases);
  return cases;
}

}  // namespace lockstep::conform
