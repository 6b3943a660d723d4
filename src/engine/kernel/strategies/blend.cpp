#include "by_place.hpp"
#include "pct.hpp"
#include "pos.hpp"
#include "random_walk.hpp"

namespace lockstep::detail::kernel {

Sampling draw_from(std::span<const Sampling> blend, std::uint64_t seed) {
  return blend[Random(~seed).below(blend.size())];
}

std::unique_ptr<Strategy> make_sampler(Sampling sampling, std::uint64_t seed, std::size_t length) {
  switch (sampling == Sampling::blend ? draw_from(blend_for_few_threads, seed) : sampling) {
    case Sampling::random: return std::make_unique<RandomWalk>(seed);
    case Sampling::pct: return std::make_unique<Pct>(seed, length);
    case Sampling::place: return std::make_unique<ByPlace>(seed);
    default: return std::make_unique<Pos>(seed);
  }
}

}  // namespace lockstep::detail::kernel
