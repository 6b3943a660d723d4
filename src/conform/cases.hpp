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
  std::string needs;   ///< Features, beyond those that `pool` implies.
  check::PoolSpec pool;
  std::function<void(Session&)> play;
};

std::vector<Case> exact_cases();
std::vector<Case> race_cases();

/// The features that it takes to make this pool.
Words needs_of(const check::PoolSpec& pool);

/// A generated scenario, less what the adapter lacks and what would meet a known fault by chance.
Case generated_case(std::uint64_t seed, const Features& features,
                    const std::set<std::string>& known_faults);

}  // namespace lockstep::conform
