#pragma once

#include "sampler.hpp"

namespace lockstep::detail::kernel {

/// Partial-order sampling: each pending step has a random priority, drawn again only when a step
/// that it races with is taken. Steps that touch other objects do not wear down a long delay.
class Pos final : public PrioritySampler<Pos> {
 public:
  explicit Pos(std::uint64_t seed) : PrioritySampler(seed) {}

  std::size_t took(const Choice& choice, std::size_t index) {
    redraw_those_in_conflict(choice, index, ++steps_);
    return index;
  }

 private:
  std::size_t steps_ = 0;
};

}  // namespace lockstep::detail::kernel
