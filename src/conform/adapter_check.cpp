// Whether an adapter reports the points that its features promise, and from outside the pool's
// locks. Otherwise a case would blame a guard for the adapter's fault.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "conform/cases.hpp"
#include "support/input_error.hpp"

namespace lockstep::conform {
namespace {

/// One worker runs a first task and a queued one, falls asleep, and is shut down.
void use_every_point(Session& s) {
  s.occupy("a");
  s.expect("execute b");
  s.finish("a");
  s.until([&] { return s.record().ran.size() == 2 ? "" : "expected b to run"; });
  s.quiesce();
  s.expect("shutdown");
  s.expect("await_termination");
  s.quiesce();
}

void require_points(Link& link) {
  const std::map<std::string, Words> promised{
      {"hooks", {"before", "after", "terminated"}},
      {"factory", {"factory", "start", "exit"}},
      {"queue", {"offer", "offered", "took", "wait", "empty"}}};
  Session s(link, {});
  use_every_point(s);
  for (auto [feature, points] : promised) {
    std::erase_if(points, [&](const std::string& point) {
      return s.record().points.contains(point) || (point == "factory" && s.has("prestarts"));
    });
    if (points.empty() || !s.has(feature)) continue;
    throw check::InputError(
        fmt::format("the adapter declares {}, but never reported the point{} {}, though the pool "
                    "ran a queued task and terminated",
                    feature, points.size() == 1 ? "" : "s", fmt::join(points, ", ")));
  }
}

/// While a thread stays at `point`, another must be able to queue a task.
void require_no_lock_at(Link& link, const std::string& point) {
  Session s(link, {});
  s.hold(point);
  s.hold("run a");
  s.call("c1", "execute a");
  s.quiesce();
  if (s.threads_at(point).empty()) s.call("c1", "execute b"), s.quiesce();
  s.stop_holding("run a");
  for (const std::string& worker : s.threads_at("run a")) s.release(worker);
  s.quiesce();
  if (s.threads_at(point).empty()) s.call("c1", "shutdown"), s.quiesce();
  s.stop_holding(point);
  if (!s.threads_at(point).empty()) {
    s.call("c2", "counters");
    s.call("c3", "execute c");
    try {
      s.result("c2");
      s.result("c3");
    } catch (const Mismatch&) {
      throw check::InputError(
          fmt::format("the adapter reports the point {} while it holds a lock: as long as a thread "
                      "stayed there, no other could call the pool. "
                      "Report it before the queue's lock is taken, or after it is released",
                      point));
    }
  }
  s.wind_down();
}

}  // namespace

bool check_adapter(Link& link) try {
  require_points(link);
  if (!link.features().contains("queue")) return true;
  for (const char* point : {"offer", "offered", "took", "wait", "empty"})
    require_no_lock_at(link, point);
  return true;
} catch (const Mismatch&) {
  return false;
}

}  // namespace lockstep::conform
