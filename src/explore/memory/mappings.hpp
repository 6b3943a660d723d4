// `mmap` and its kin. A run's mappings get the same addresses each time, and end with it.
#pragma once

#include <vector>

#include "explore/host/snapshot.hpp"

namespace lockstep::explore {

std::vector<Bytes> readable_mappings();

}  // namespace lockstep::explore
