// A replay under gdb. The program's threads are fibers, which a debugger would not list.
#pragma once

namespace lockstep::explore {

bool is_under_debugger();

/// Call as a thread is suspended, in a run that is to stop.
void note_registers();

/// Gives each suspended thread a real one that stands at its place, and raises `SIGTRAP`.
void stop_in_debugger(bool running_thread_has_failed);

}  // namespace lockstep::explore
