// A sampled run keeps the stores of only the atomics that it has used lately. Of each other, it
// keeps what its newest store releases.
#pragma once

#include "explore/memory/location.hpp"

namespace lockstep::explore {

/// Call at the first use of a location in a run, or since it was laid to rest.
void wake_location(Location& location, const volatile void* address);

inline Location& location_at(const volatile void* address) {
  auto& location = object_at<Location>(address);
  if (!location.is_awake) [[unlikely]]
    wake_location(location, address);
  return location;
}

}  // namespace lockstep::explore
