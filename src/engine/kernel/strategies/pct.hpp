#pragma once

#include <algorithm>

#include "sampler.hpp"

namespace lockstep::detail::kernel {

/// Probabilistic concurrency testing: fixed random priorities, and a few random steps after which
/// the running thread drops below all others. PCT is good at races that need one long delay.
class Pct final : public PrioritySampler<Pct> {
 public:
  Pct(std::uint64_t seed, std::size_t length) : PrioritySampler(seed) {
    const std::size_t changes = 1 + random.below(change_points_.size());
    for (std::size_t i = 0; i < changes; ++i) change_points_[i] = 1 + random.below(length);
  }

  std::size_t took(const Choice& choice, std::size_t index) {
    if (choice.yielded) priority(choice.last) = --lowest_;
    // Two threads that retry for each other's locks would otherwise stop only where they hold their
    // own, and so never end.
    spins_ += choice.yielded ? 1 : 0;
    const bool breaks_rhythm = spins_ > 64 && random.one_in(8);
    if (std::ranges::count(change_points_, ++step_) > 0 || breaks_rhythm) {
      priority(choice.moves[index].thread) = --lowest_;
    }
    return index;
  }

 private:
  std::array<std::size_t, 4> change_points_{};
  std::size_t step_ = 0;
  std::size_t spins_ = 0;
  std::int64_t lowest_ = 0;
};

}  // namespace lockstep::detail::kernel
