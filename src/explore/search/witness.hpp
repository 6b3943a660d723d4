// Decides whether a suspected race is real. Libraries that are not instrumented lock where we
// cannot see, so happens-before alone would invent races.
#pragma once

#include <optional>

#include "explore/memory/races.hpp"
#include "explore/search/program.hpp"
#include "explore/search/suppressions.hpp"

namespace lockstep::explore {

struct Evidence {
  enum class Is : std::uint8_t {
    not_needed,    ///< The failure is no race.
    side_by_side,  ///< With one thread held just before its access, another reaches the second.
    /// Steps that we saw lead from one to the other, too weakly, and nothing unseen locks between.
    weak_order,
    none,
    suppressed,
  };
  Is is = Is::not_needed;
  std::size_t repeat = 0;  ///< Of the earlier access.
  /// Whether every pick after the hold is the usual one. The recorded ones may be out of step.
  bool picks_usual = false;

  [[nodiscard]] bool dismisses() const { return is == Is::none || is == Is::suppressed; }
};

/// How hard to look. `thorough` finds whatever either of the others would.
struct Effort {
  enum class Is : std::uint8_t { first_look, another_look, thorough };
  Is is = Is::first_look;
  std::uint64_t seed = 0;  ///< For another look at a suspect whose like has been dismissed.
};

/// A failing run, and all that it takes to repeat it.
struct FailingRun {
  const MainCall* entry = nullptr;
  Options options;
  kernel::Outcome outcome;
  std::optional<Suspect> suspect;
  std::size_t most_steps = 0;
  Evidence evidence{};
};

Evidence examine(const FailingRun& failing, const Suppressions& suppressions, Effort effort);

/// Repeats the run that shows the failure, which for a race is the one of its evidence.
kernel::Outcome tell(const FailingRun& failing, Story& story);

}  // namespace lockstep::explore
