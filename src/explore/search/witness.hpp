// Decides whether a suspected race is real. Libraries that are not instrumented lock where we
// cannot see, so happens-before alone would invent races.
#pragma once

#include <optional>

#include "explore/memory/races.hpp"
#include "explore/program.hpp"
#include "explore/search/suppressions.hpp"

namespace lockstep::explore {

enum class Evidence : std::uint8_t {
  not_needed,  ///< The failure is no race.
  /// With the first thread held just before its access, another reaches the second.
  side_by_side,
  /// The same, if every later pick is the usual one. The recorded ones may be out of step by then.
  side_by_side_with_usual_picks,
  /// Steps that we saw lead from one to the other, too weakly, and nothing unseen locks between.
  weak_order,
  none,
  suppressed,
};

/// A failing run, and all that it takes to repeat it.
struct FailingRun {
  const Entry* entry = nullptr;
  Options options;
  kernel::Outcome outcome;
  std::optional<Suspect> suspect;
  std::size_t most_steps = 0;
  Evidence evidence = Evidence::not_needed;
};

bool is_under_debugger();

Evidence examine(const FailingRun& failing, const Suppressions& suppressions);

/// Repeats the run that shows the failure, which for a race is the one of its evidence.
kernel::Outcome tell(const FailingRun& failing, Story& story);

}  // namespace lockstep::explore
