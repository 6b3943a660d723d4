#pragma once

#include <cstdint>

#include "engine/kernel/random.hpp"
#include "explore/threads/for_tests.hpp"

namespace lockstep::tests {

/// A number that is part of the schedule. It takes several picks, because a sampler gives 0 for
/// many.
inline std::uint64_t pick_seed() {
  std::uint64_t seed = 0;
  for (int i = 0; i < 6; ++i) seed = detail::kernel::mix(seed, lockstep_detail_pick(1U << 16U));
  return seed;
}

}  // namespace lockstep::tests
