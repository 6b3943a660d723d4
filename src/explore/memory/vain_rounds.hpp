// Tells an exhaustive search when a spurious wake-up, or a swap that failed for no reason, has made
// no difference: the thread has changed nothing, and is back with the same stack and registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "explore/execution/steps.hpp"

namespace lockstep::explore {

/// Like `block`, for a wait whose spurious wake-ups the program sees.
Woken block_or_wake_spuriously(kernel::Cell& cell, kernel::Wait wait, Instant deadline);

/// Call just after such an event.
void begin_round();
/// Call where one could happen, before the step.
void end_round();
/// Call before each write of a systematic run.
void note_write_in_round(std::uintptr_t address, std::size_t size);

}  // namespace lockstep::explore
