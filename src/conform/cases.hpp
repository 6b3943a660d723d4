// What a port is asked to do.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "conform/session.hpp"

namespace lockstep::conform {

/// Cases of one name are parts of one row of the report. Each ends with `Session::wind_down`.
struct Case {
  std::string name;
  std::string guards;  ///< Where to look if it fails.
  /// Features, beyond those that `pool` implies. A trait here, or "!" and a trait, says which pools
  /// the case is for.
  std::string needs;
  check::PoolSpec pool;
  std::function<void(Session&)> play;
};

using Cases = std::vector<Case>;

Cases task_cases();
Cases size_cases();
Cases stop_cases();
Cases race_cases();

/// Throws `InputError` for a point that is missing or under a lock. False if the pool itself failed
/// first, which a case will then show.
bool check_adapter(Link& link);

/// `seen` and `expected` are lists of tasks or points.
void expect_order(const Words& seen, const Words& expected, const std::string& look_at);
/// Gives the pool tasks until `count` workers are held in one, and returns those workers.
Words occupy_workers(Session& s, std::size_t count);
/// Leaves `count` workers asleep.
void make_idle_workers(Session& s, std::size_t count);

/// The features that it takes to make this pool.
Words needs_of(const check::PoolSpec& pool);

/// Whether the adapter's threads run freely, or one at a time on the kit's scheduler.
enum class Threads : std::uint8_t { real, scheduled };

/// `scenario`, less what the adapter lacks and what would meet a known fault by chance.
check::Scenario fitted(check::Scenario scenario, const Features& features,
                       const std::set<std::string>& known_faults, Threads threads);
check::Scenario generate_for(std::uint64_t seed, const Features& features,
                             const std::set<std::string>& known_faults, Threads threads);
/// Throws `InputError` if the adapter could not run `scenario`.
void require_playable(const check::Scenario& scenario, const Features& features, Threads threads);
/// `seed` decides which answers come late.
Case scenario_case(const check::Scenario& scenario, std::uint64_t seed);

}  // namespace lockstep::conform
