// The stale loads of tokens in format 3 and before, whose picks count only these. Stores took
// effect as they ran, and so did sequentially consistent fences.
#pragma once

#include "explore/memory/location.hpp"

namespace lockstep::explore {

/// For a load.
std::size_t pick_age_for_older_token(Location& location, bool is_seq_cst);
/// Call for each access, with the store that it reads or makes.
void note_use_for_older_token(Store& store, MemoryOrder order, bool reads);
void note_fence_for_older_token();

}  // namespace lockstep::explore
