// The lifetime of memory on a stack. Returning from a call frees its frame.
#pragma once

#include "explore/host/thread_slots.hpp"
#include "explore/memory/races.hpp"

namespace lockstep::explore {

/// One level of a thread's list of instrumented calls.
struct CallFrame {
  std::uintptr_t top;  ///< Just above the return address.
  // Of the last call at this depth that returned. All below its top was dead then.
  std::uintptr_t dead_top;
  std::uint64_t dead_stamp;
  std::uint32_t dead_ordinal;
};

/// Call once, after `note_modules`.
void prepare_frames();
void begin_frames(Thread& thread, Bytes stack);

Bytes frames_in_use(const Thread& thread);

inline bool is_on_another_stack(std::uintptr_t address) {
  const std::size_t slot = (address - stacks_base) / slot_bytes;
  return slot < most_live_threads && slot != execution.self->slot;
}

/// Call for such an address, so that the return of its call is checked against the access.
void note_shared(std::uintptr_t address);
/// Fails the run if the memory is dead, or was at a time that nothing orders before `now`.
void check_frame(const Access& now, std::uintptr_t address);

/// Of the running thread's innermost calls.
std::uint64_t hash_of_callers();

}  // namespace lockstep::explore
