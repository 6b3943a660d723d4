#pragma once

#include <optional>

#include "shrink.hpp"

namespace lockstep::detail::kernel {

/// Whether `outcome` is of the run that `recording` was made from.
bool fits(const Outcome& outcome, const Recording& recording);

/// Finds the recorded run in code that may have gained or lost steps since. A turn ends at an event
/// and a few steps more, so only those few can be out; this tries small changes to them until the
/// events come in the recorded order. Nothing if none does.
std::optional<Outcome> refit(const Program& program, const Recording& recording,
                             const Budget& budget = Budget());

}  // namespace lockstep::detail::kernel
