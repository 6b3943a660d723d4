// The accesses that a failure in memory is about.
#pragma once

#include "explore/execution/thread.hpp"

namespace lockstep::explore {

/// The shadow keeps the first three bits.
enum AccessKind : std::uint8_t {
  plain_read = 0,
  is_write = 1,
  is_atomic = 2,
  is_free = 4,
  is_return = 8,  ///< From the call whose frame held the memory.
  is_allocation = 16,
};

/// It names one access in every run that takes the same steps up to it.
struct Access {
  ThreadId thread = 0;
  std::uint32_t time = 0;  ///< Since the run began.
  unsigned kind = 0;
  std::uint32_t place = 0;
  std::uint32_t ordinal = 0;  ///< If not 0: which free, return or allocation of the run it is.
};

/// The accesses of a race, a use after free or a leak.
struct Suspect {
  Access earlier;
  Access later;
  std::uintptr_t address = 0;
  std::uint64_t key = 0;  ///< Equal for races between the same places, reached by the same calls.
};

}  // namespace lockstep::explore
