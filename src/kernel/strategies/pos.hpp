#pragma once

#include "sampler.hpp"

namespace lockstep::detail::kernel {

/// Partial-order sampling: each pending step has a random priority, drawn again only when a step
/// that it races with is taken. Steps that touch other objects do not wear down a long delay.
class Pos final : public PrioritySampler<Pos> {
 public:
  explicit Pos(std::uint64_t seed) : PrioritySampler(seed) {}

  std::size_t took(const Choice& choice, std::size_t index) {
    const Move& made = choice.moves[index];
    for (const Move& other : choice.moves) {
      const bool races = other.object == made.object && (other.writes || made.writes);
      if (races || &other == &made) priority(other.thread) = fresh_priority();
    }
    return index;
  }
};

}  // namespace lockstep::detail::kernel
