// `mmap` and its kin. A run's mappings get the same addresses each time, and end with it.
#pragma once

#include <vector>

#include "explore/host/snapshot.hpp"

namespace lockstep::explore {

std::vector<Bytes> readable_mappings();
/// Returns the private mappings that can be written, of which the child needs its own copy.
std::vector<Bytes> note_fork();
/// For a file whose contents have moved. Both are real descriptors.
void move_mappings(int from, int to);

}  // namespace lockstep::explore
