#pragma once

#include <string>

#include "check/judge/coverage.hpp"
#include "check/scenario/scenario.hpp"
#include "engine/kernel/scheduler.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

struct RunOptions {
  /// Let a step that the model refuses pass, and fail only on harm that a user would see.
  bool harm_only = false;
  /// Unless `harm_only`, fail when a thread leaves its lines in the table.
  bool follow_table = true;
  bool want_outcome = false;
  bool record = false;
  bool checks_kept_moves = false;
  kernel::Trace* trace = nullptr;
};

struct RunResult : kernel::Outcome {
  bool model_objected = false;
  std::string blocked;  ///< Who waits for what, if the scenario blocks on itself.
  std::string outcome;
};

inline constexpr std::int64_t usual_shrinking_steps = 12'000'000;

/// About how many steps a run takes before it first comes to rest.
inline std::size_t racing_steps(const Scenario& scenario) {
  return 10 + (25 * scenario.action_count());
}

/// Runs `scenario` once on the executor in the simulator, with the model beside it.
RunResult simulate(const Scenario& scenario, kernel::Strategy& strategy, Coverage& coverage,
                   const RunOptions& options);

}  // namespace lockstep::check
