// Code that is not instrumented may spin on plain loads, with no `pause`. The watchdog then has the
// processor trap after each instruction. A thread that comes back with the same registers only
// waits, so it gives way. When the watchdog comes makes no difference to the run.
#pragma once

#include <ucontext.h>

namespace lockstep::explore {

void after_single_instruction(mcontext_t& registers);

}  // namespace lockstep::explore
