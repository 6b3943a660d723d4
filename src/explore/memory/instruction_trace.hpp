// Looks for synchronisation in code that is not instrumented, by running it one instruction at a
// time. Such code cannot take a lock without a locked instruction, or a call that we replace.
#pragma once

namespace lockstep::explore {

void prepare_tracing();

/// Traces the next instructions of all threads, up to a bound. A locked one that is not the C
/// library's sets `Watch::saw_unseen_order`, and ends the trace.
void start_tracing();

}  // namespace lockstep::explore
