// What the cases share.
#include "conform/cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lockstep::conform {

void expect_order(const Words& seen, const Words& expected, const std::string& look_at) {
  if (seen == expected) return;
  throw Mismatch{
      fmt::format("expected [{}], and got [{}]", fmt::join(expected, ", "), fmt::join(seen, ", ")),
      "", look_at};
}

Words occupy_workers(Session& s, std::size_t count) {
  s.hold("run");
  // Two more than `count`, since a pool may fill its queue before it grows.
  for (std::size_t i = 1; i <= count + 2 && s.threads_at("run").size() < count; ++i) {
    s.expect(fmt::format("execute t{}", i));
    s.quiesce();
  }
  Words workers = s.await("run", count);
  s.stop_holding("run");
  return workers;
}

void make_idle_workers(Session& s, std::size_t count) {
  for (const std::string& worker : occupy_workers(s, count)) s.release(worker);
  s.settle();
  s.quiesce();
}

}  // namespace lockstep::conform
