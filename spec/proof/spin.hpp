// Runs Spin on spec/pool.pml, with a scenario as its settings and clients.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "scenario/scenario.hpp"

namespace lockstep::proof {

/// Replaces `find` on the only line of the spec that has `line` in it.
struct Edit {
  std::string line;
  std::string find;
  std::string replace;
};

struct SpinOptions {
  std::vector<Edit> edits{};  ///< With any, the search goes on past its first error.
  bool last_client_may_not_come = false;
  bool large = false;  ///< Worth compiling with optimisation.
  int depth = 100'000;
};

struct SpinResult {
  std::set<std::string> broken;    ///< Promises, and `liveness` for a run that never ends.
  std::string cut_short;           ///< Empty if every state was searched.
  std::set<std::string> outcomes;  ///< As `check::Judge::outcome` gives them.
  std::uint64_t states = 0;
};

/// Throws `InputError` if the scenario uses something that the spec leaves out.
SpinResult spin(const check::Scenario& scenario, const SpinOptions& options);

}  // namespace lockstep::proof
