// What the kernel needs of a thread to tell steps of one kind, and loops that only wait.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernel/thread.hpp"

namespace lockstep::explore {

/// For `kernel::Setup`. In a systematic run, it also tells the kernel of plain writes.
std::uint64_t place_of_step(const kernel::Context& thread);
std::uint64_t state_of_thread();

/// By a plain write of the step under way, other than to its own stack.
bool step_has_changed_memory();
/// Call before each plain write of a systematic run.
void note_plain_write(std::uintptr_t address, std::size_t size);

}  // namespace lockstep::explore
