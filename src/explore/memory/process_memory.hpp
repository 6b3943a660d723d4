// The private memory of each process. All have the same addresses, so only the running one's is in
// place, and the others have copies.
#pragma once

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// For a fork by the running thread.
void copy_memory_to(Process& child);
/// For `kernel::Setup`. It makes the thread's process the running one.
void enter_process_of(const kernel::Context& thread);

}  // namespace lockstep::explore
