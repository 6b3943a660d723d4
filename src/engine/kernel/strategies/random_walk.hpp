#pragma once

#include "sampler.hpp"

namespace lockstep::detail::kernel {

/// Switches to a thread drawn at random, at a rate drawn for the run: from every step to one in 32.
class RandomWalk final : public Sampler<RandomWalk> {
 public:
  explicit RandomWalk(std::uint64_t seed) : Sampler(seed) {}

  std::size_t choose(const Choice& choice, std::span<const std::uint32_t> open) {
    const Move& usual = choice.moves[choice.preferred];
    const bool can_stay = usual.thread == choice.last && usual.wake == Wake::ready;
    if (can_stay && !random.one_in(switch_odds_)) return choice.preferred;
    return open[random.below(open.size())];
  }

 private:
  const std::size_t switch_odds_ = std::size_t{1} << random.below(6);
};

}  // namespace lockstep::detail::kernel
