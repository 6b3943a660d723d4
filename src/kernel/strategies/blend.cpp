#include <array>

#include "pct.hpp"
#include "pos.hpp"
#include "random_walk.hpp"

namespace lockstep::detail::kernel {

std::unique_ptr<Strategy> make_sampler(Sampling sampling, std::uint64_t seed, std::size_t length) {
  // The shares follow the table of schedules to first failure in docs/bugs.md.
  constexpr std::array shares{Sampling::random, Sampling::pct, Sampling::pos, Sampling::pos};
  if (sampling == Sampling::blend) sampling = shares[Random(~seed).below(shares.size())];
  if (sampling == Sampling::pct) return std::make_unique<Pct>(seed, length);
  if (sampling == Sampling::pos) return std::make_unique<Pos>(seed);
  return std::make_unique<RandomWalk>(seed);
}

}  // namespace lockstep::detail::kernel
