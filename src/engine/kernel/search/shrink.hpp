#pragma once

#include <functional>

#include "../outcome.hpp"
#include "plan.hpp"

namespace lockstep::detail::kernel {

/// Runs one program under a strategy.
using Program = std::function<Outcome(Strategy&)>;

/// Whether `candidate` failed in the same way as `failing`.
bool fails_alike(const Outcome& candidate, const Outcome& failing);

/// Fewer switches, and then fewer steps.
bool is_simpler(const Outcome& a, const Outcome& b);

/// Edits the schedule of `failing` for as long as that gives a simpler run that fails alike. The
/// result is a local minimum, unless `budget` or a bound on steps runs out first.
Outcome shrink_schedule(const Program& program, Outcome failing, const Budget& budget = Budget());

}  // namespace lockstep::detail::kernel
