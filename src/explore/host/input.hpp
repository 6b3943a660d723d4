// Standard input is read once, when a run first asks for it, and each run is given it whole.
#pragma once

namespace lockstep::explore {

/// Call before any fork, so that all the jobs share what is read.
void keep_input();
/// Call before standard input is replaced.
void take_input();

/// Reads what comes within a moment. Gives the bytes so far, or -1 once all has been read.
long read_more_input();
/// A real descriptor at the start of all of it.
int open_input();

/// For a process that goes on to read it for real.
void hand_back_input();

}  // namespace lockstep::explore
