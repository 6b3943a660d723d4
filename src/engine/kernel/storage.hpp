#pragma once

// Each real thread may run a scheduler of its own. `explore` has only one, and swaps the real
// thread's storage at each switch, so its copy of the kernel must keep nothing there.
#ifdef LOCKSTEP_ONE_SCHEDULER
#define LOCKSTEP_PER_SCHEDULER
#else
#define LOCKSTEP_PER_SCHEDULER thread_local
#endif
