// Tells a run that waits, from one that can never end, from one that is only long.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::explore {

/// Call at a step on `object`, once `Run::work_at_next_check` is reached. It lets time pass for
/// threads that only wait for it, and ends a run that is in a livelock, too long or out of time.
void check_progress(const void* object);

/// Call before each write while `Run::skips_fast_path` is set.
void note_write(std::uintptr_t address, std::size_t size);

}  // namespace lockstep::explore
