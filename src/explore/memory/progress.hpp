// Tells a run that waits, from one that can never end, from one that is only long.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::explore {

/// Of the stack and the registers that the program had when it called us.
std::uint64_t hash_of_thread();

/// Call before each write while `Execution::skips_fast_path` is set.
void note_write(std::uintptr_t address, std::size_t size);

}  // namespace lockstep::explore
