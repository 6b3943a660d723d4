// Checks each access by happens-before. What it finds is a suspect, until witness.hpp has judged
// it.
#pragma once

#include "explore/execution/execution.hpp"
#include "explore/execution/story.hpp"

namespace lockstep::explore {

/// Fails the run on a suspected race or a use after free. `caller` may be null.
void check_access(const volatile void* address, std::size_t size, unsigned kind,
                  const void* caller = nullptr);
/// For memory that now holds something new. Unless `kind` is 0, that counts as a write.
void forget_accesses(std::uintptr_t address, std::size_t size, unsigned kind,
                     const void* caller = nullptr);

/// In a systematic run, a new block counts as written by the thread that allocates it.
void note_allocated(std::uintptr_t address, std::size_t size, const void* caller);
/// With races ignored, an access from a place that has been seen to race is a step. Returns whether
/// it took one.
bool step_if_racing(const void* address, std::size_t size, unsigned kind, const void* caller);

/// Call just before the run's `ordinal`-th access of this kind.
void note_numbered(unsigned kind, std::uint32_t ordinal);
void suspect_race(const Access& earlier, const Access& later, std::uintptr_t address);
[[noreturn]] void fail_after(const Suspect& suspect, std::string_view kind, std::string message);

}  // namespace lockstep::explore
