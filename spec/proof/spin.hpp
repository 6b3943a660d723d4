// Runs Spin on the Promela that is generated from the table, with a scenario as its settings and
// clients.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "scenario/scenario.hpp"

namespace lockstep::proof {

struct Fault;

struct SpinOptions {
  const Fault* fault = nullptr;
  std::string sought{};  ///< If set, the search goes on past other errors until this one.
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
