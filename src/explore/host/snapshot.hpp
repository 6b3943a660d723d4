// Gives each run the memory that the process had when its libraries had been loaded.
#pragma once

#include <cstdint>
#include <vector>

#include "explore/host/address_space.hpp"

namespace lockstep::explore {

/// Saves the variables of every module and of the loader, the heap, what libraries have mapped, and
/// the environment.
void take_snapshot(Bytes heap);
void restore_snapshot();
const std::vector<Bytes>& saved_regions();

std::uint64_t hash_of(std::uint64_t hash, Bytes bytes);

}  // namespace lockstep::explore
