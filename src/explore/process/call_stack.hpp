// What the unwinder can tell of the running thread.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep::explore {

using Stack = std::vector<std::uintptr_t>;  ///< Places in the code, innermost first.

Stack current_stack();

/// Of the stack and the registers that the program had when it called us.
std::uint64_t hash_of_thread();

/// Where the frame ends that lies above `stack_pointer` and will return to `caller`. 0 if the code
/// has no unwinding tables.
std::uintptr_t top_of_frame(std::uintptr_t stack_pointer, std::uintptr_t caller);

}  // namespace lockstep::explore
