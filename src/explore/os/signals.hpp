// Signals within the program. Its handlers and masks are ours to keep: Linux never hears of them.
#pragma once

#include "explore/os/steps.hpp"

namespace lockstep::explore {

/// Notes the handlers that the libraries' constructors have set. Call before setting our own.
void prepare_signals();

// These are needed only once `Run::has_signals` is set.

bool has_signal_to_handle();
/// Runs the handler of each signal that this thread does not block. `normally` if there was none.
Woken handle_signals();
/// At a step, the schedule chooses whether they arrive now. True if they did.
bool may_handle_signals();

/// To this thread, which handles it at once unless it is blocked.
void raise_here(int signal);

}  // namespace lockstep::explore
