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
    // Busy threads could otherwise pass over a very low priority for millions of steps.
    const bool draws_all = ++steps_ % 1024 == 0;
    for (const Move& other : choice.moves) {
      if (draws_all || &other == &made || made.conflicts_with(other))
        priority(other.thread) = fresh_priority();
    }
    return index;
  }

 private:
  std::size_t steps_ = 0;
};

}  // namespace lockstep::detail::kernel
