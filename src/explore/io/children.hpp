// `fork`. The child is a real copy of this process. It runs at once, to its end and on the usual
// schedule, while the parent stands still. The parent then gets what it left in pipes and sockets.
#pragma once

#include <sys/types.h>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

bool is_child_process();
/// What `getpid` gives.
pid_t own_process_id();
bool is_own_child(pid_t id);

/// Call before waiting for ever for a descriptor or a signal.
void refuse_if_waiting_for_parent();

/// In a child: `status` is as `wait` gives it.
[[noreturn]] void end_child(int status);
/// In a child whose run has ended: tells the parent how, and ends the process.
[[noreturn]] void report_to_parent(const kernel::Outcome& outcome);

}  // namespace lockstep::explore
