// Runs a saved run again, on an executor that may have changed since.
#pragma once

#include <optional>
#include <string>

#include "check/run/simulate.hpp"
#include "check/scenario/files.hpp"

namespace lockstep::check {

struct Replayed {
  SavedRun run;  ///< What was just run, in today's format.
  RunResult result;
  kernel::Trace trace;
  bool is_same_run = false;

  /// False if the executor has changed so much that the stored schedule gives another run.
  [[nodiscard]] bool fits() const { return is_same_run; }
};

/// The run's bug must already be switched on.
Replayed replay(const SavedRun& run);

struct Effort {
  std::uint64_t schedules = 200'000;
  std::int64_t shrinking_steps = usual_shrinking_steps;
};

/// If the run does not fit, this searches its scenario and shrinks the schedule that it finds. It
/// prefers a run that breaks `promise`, and otherwise gives any failure, or nothing.
std::optional<Replayed> replay_or_search(const SavedRun& run, const std::string& promise,
                                         Effort effort = {});

}  // namespace lockstep::check
