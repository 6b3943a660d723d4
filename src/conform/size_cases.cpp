// Cases with no race, about how many workers there are.
#include <fmt/format.h>

#include "conform/cases.hpp"

namespace lockstep::conform {
namespace {

using check::PoolSpec;
using namespace std::chrono_literals;

constexpr std::uint32_t keep_alive_ms = 300;

/// Whether the pool is seen asleep, with more than `size` workers, for half of the keep-alive.
bool is_seen_to_stay(Session& s, std::int64_t size) {
  constexpr std::chrono::milliseconds half{keep_alive_ms / 2};
  std::optional<Clock::time_point> asleep_since;
  for (const auto deadline = Clock::now() + (patience / 2); Clock::now() < deadline;) {
    const auto before = Clock::now();
    const bool is_asleep = s.falls_asleep_within(20ms);
    if (s.counters().size <= size) return false;
    if (!is_asleep) continue;
    if (!asleep_since) asleep_since = Clock::now();
    if (before - *asleep_since >= half) return true;
  }
  return false;
}

/// A busy machine can only make a worker later, so the least time is safe to demand. It can also
/// make our look late, so a worker that is found gone after that time may have left at once.
void expect_retirement(Session& s, Clock::time_point last_work, std::int64_t size) {
  if (!is_seen_to_stay(s, size))
    s.cannot_judge("the machine or the adapter was too busy to time the keep-alive");
  s.until_size(size, "core-floor");
  const auto waited =
      std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - last_work).count();
  // A pool's clock may be coarser than ours.
  if (waited >= std::int64_t{keep_alive_ms} * 9 / 10) return;
  throw Mismatch{
      fmt::format("expected a worker to stay for its keep-alive of {} ms, and it was gone in {}",
                  keep_alive_ms, waited),
      "core-floor", "the keep-alive in get_task"};
}

/// A task for one idle worker may wake them all. The others must still retire on time.
void wake_workers_in_vain(Session& s) {
  constexpr std::chrono::milliseconds tenth{keep_alive_ms / 10};
  make_idle_workers(s, 3);
  const auto idle_since = Clock::now();
  s.pause(7 * tenth);
  const auto woken_at = Clock::now();
  s.occupy("a");
  s.pause(idle_since + (12 * tenth) - Clock::now());
  // A busy machine makes a worker late, but does not leave it asleep past its deadline.
  const bool is_asleep = s.falls_asleep_within(4 * tenth);
  if (is_asleep && s.counters().size > 1) {
    throw Mismatch{
        "expected idle workers to retire after their keep-alive, though a task for another had "
        "woken them",
        "core-floor", "the deadline of the queue's wait, which a wake-up must not move"};
  }
  if (!is_asleep || Clock::now() - woken_at > 9 * tenth)
    s.cannot_judge("the machine or the adapter was too busy to time the keep-alive");
}

void add_keep_alive(Cases& cases) {
  const PoolSpec above_core{1, 2, 1, keep_alive_ms};
  const PoolSpec core_times_out{.keep_alive_ms = keep_alive_ms, .allow_core_timeout = true};
  for (const PoolSpec& pool : {above_core, core_times_out}) {
    cases.push_back({pool.allow_core_timeout ? "core-times-out" : "keep-alive", "get_task", "",
                     pool, [pool](Session& s) {
                       const Words workers = occupy_workers(s, pool.max);
                       // So that a keep-alive counted from the worker's start is seen to be short.
                       s.pause(100ms);
                       const auto last_work = Clock::now();
                       // The other stays busy: two workers that time out together are a race.
                       s.release(workers.back());
                       expect_retirement(s, last_work, pool.max - 1);
                       if (workers.size() > 1) s.release(workers.front());
                       s.expect("execute a");
                     }});
  }
  cases.push_back(
      {"keep-alive-outlasts-wake-ups",
       "get_task",
       "",
       {.core = 3, .max = 3, .keep_alive_ms = keep_alive_ms, .allow_core_timeout = true},
       wake_workers_in_vain});
  cases.push_back({"keep-alive-restarts", "get_task", "", core_times_out, [](Session& s) {
                     make_idle_workers(s, 1);
                     s.pause(100ms);
                     const std::string worker = s.occupy("a");
                     const auto last_work = Clock::now();
                     s.release(worker);
                     expect_retirement(s, last_work, 0);
                   }});
  cases.push_back(
      {"core-outlasts-keep-alive", "get_task", "", {.keep_alive_ms = 10}, [](Session& s) {
         make_idle_workers(s, 1);
         s.pause(50ms);
         s.quiesce();
         s.until_size(1, "core-floor");
         Session::require(s.record().threads_started <= 1,
                          "the core worker to stay, and saw it replaced", "core-floor");
       }});
  cases.push_back({"interrupt-is-no-timeout", "get_task", "setters", {2, 2}, [](Session& s) {
                     make_idle_workers(s, 2);
                     // The first call makes their waits timed, and the second ends those waits.
                     for (const char* setter : {"set_core 1", "set_core 0"}) {
                       s.expect(setter);
                       s.quiesce();
                     }
                     s.until_size(2, "core-floor");
                   }});
}

void add_sizes(Cases& cases) {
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
                     s.until_size(1, "core-floor");
                   }});
}

/// Two workers sleep, and `setter` must bring them down to `size`.
Case wakes_idle(const std::string& name, const std::string& needs, const PoolSpec& pool,
                const std::string& setter, std::int64_t size) {
  return {name, "the setters and prestart", needs, pool, [=](Session& s) {
            make_idle_workers(s, 2);
            s.expect(setter);
            // With the old keep-alive it would still retire, in time.
            const std::string promise = setter.starts_with("set_keep_alive") ? "" : "core-floor";
            s.until(
                [&] {
                  const std::int64_t now = s.counters().size;
                  return now <= size ? ""
                                     : fmt::format("expected a pool size of at most {}, and got {}",
                                                   size, now);
                },
                promise);
          }};
}

void add_setters(Cases& cases) {
  cases.push_back(wakes_idle("lower-core-wakes", "setters", {2, 2, {}, 20}, "set_core 1", 1));
  cases.push_back(wakes_idle("lower-max-wakes", "setters", {1, 2, 1}, "set_max 1", 1));
  cases.push_back(
      wakes_idle("shorter-keep-alive-wakes", "timeouts", {1, 2, 1}, "set_keep_alive 20", 1));
  cases.push_back(
      wakes_idle("core-timeout-wakes", "timeouts", {2, 2, {}, 20}, "allow_core_timeout", 0));
  cases.push_back({"lower-max-when-busy", "get_task", "setters", {2, 2}, [](Session& s) {
                     const Words workers = occupy_workers(s, 2);
                     s.hold("run");
                     for (const char* task : {"a", "b"}) s.expect(fmt::format("execute {}", task));
                     for (const char* setter : {"set_core 1", "set_max 1"}) s.expect(setter);
                     s.release(workers[0]);
                     s.until_size(1);
                   }});
  cases.push_back({"raise-core-starts",
                   "the setters and prestart",
                   "setters !always_grows",
                   {1, 4},
                   [](Session& s) {
                     s.hold("run");
                     for (const char* task : {"a", "b", "c"})
                       s.expect(fmt::format("execute {}", task));
                     s.expect("set_core 4");
                     s.await("run", 3);
                     s.expect_counters({"running", 3, 0, 3, 0});
                   }});
  cases.push_back({"raise-max-grows",
                   "growing first",
                   "setters",
                   {.grow_before_queueing = true},
                   [](Session& s) {
                     s.hold("run");
                     for (const char* task : {"a", "b"}) s.expect(fmt::format("execute {}", task));
                     s.expect("set_max 2");
                     s.await("run", 2);
                   }});
  cases.push_back({"raise-max-unblocks",
                   "wake-blocked-callers",
                   "setters",
                   {.queue = 0, .rejection = check::Policy::block},
                   [](Session& s) {
                     s.occupy("a");
                     s.call("c1", "execute b");
                     Session::require(s.is_blocked("c1"), "b to wait for room");
                     s.expect("set_max 2");
                     s.result("c1");
                   }});
  cases.push_back({"setters", "the setters and prestart", "setters", {2, 2}, [](Session& s) {
                     for (const char* bad : {"set_max 0", "set_max 1", "set_core 3"})
                       s.expect(bad, "threw");
                     occupy_workers(s, 2);
                     // Busy workers must see no stop request.
                     for (const char* good : {"set_core 1", "set_max 1"}) s.expect(good);
                   }});
  cases.push_back({"prestart", "add_worker", "setters", {2, 3}, [](Session& s) {
                     for (int i = 0; i < 3; ++i) s.expect("prestart");
                     s.expect_counters({"running", 2, 0, 2, 0});
                   }});
  cases.push_back({"prestart", "add_worker", "setters !prestarts", {}, [](Session& s) {
                     s.expect("shutdown");
                     s.expect("prestart");
                     s.expect_counters({"terminated", 0, 0, 0, 0});
                   }});
}

}  // namespace

Cases size_cases() {
  Cases cases;
  for (const auto add : {add_keep_alive, add_sizes, add_setters}) add(cases);
  return cases;
}

}  // namespace lockstep::conform
