#pragma once

#include <functional>

#include "scheduler.hpp"

namespace lockstep::detail::kernel {

/// Runs one program under a strategy.
using Program = std::function<Outcome(Strategy&)>;

/// Whether `candidate` failed in the same way as `failing`.
bool fails_alike(const Outcome& candidate, const Outcome& failing);

/// Fewer switches, and then fewer steps.
bool is_simpler(const Outcome& a, const Outcome& b);

/// Edits the schedule of `failing` for as long as that gives a simpler run that fails alike. The
/// result is a local minimum.
Outcome shrink_schedule(const Program& program, Outcome failing);

}  // namespace lockstep::detail::kernel
