// `fork`. The child is a real copy of this process. It runs at once, to its end and on the usual
// schedule, while the parent stands still. The parent then gets what it left in pipes and sockets.
#pragma once

#include <sys/types.h>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// In a child whose run has ended: tells the parent how, and what its threads wait for, and ends
/// the process.
[[noreturn]] void report_to_parent(const kernel::Outcome& outcome, const std::string& waits);

}  // namespace lockstep::explore
