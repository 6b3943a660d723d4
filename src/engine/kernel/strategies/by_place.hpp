#pragma once

#include <unordered_map>

#include "sampler.hpp"

namespace lockstep::detail::kernel {

/// A random priority for each place in the code, and not for each thread. A hundred threads that
/// run the same code are then held back at one line as easily as one is.
class ByPlace final : public Sampler<ByPlace> {
 public:
  explicit ByPlace(std::uint64_t seed) : Sampler(seed) { reads_places = true; }

  std::size_t choose(const Choice& choice, std::span<const std::uint32_t> open) {
    // Threads that spin or retry could otherwise starve the others, or keep in step for ever.
    if (choice.yielded || ++steps_ % 1024 == 0) priorities_.clear();
    std::uint32_t best = 0;
    std::uint64_t highest = 0;
    std::size_t ties = 0;
    for (const std::uint32_t i : open) {
      const std::uint64_t its_priority = priority(choice.movers[i]->place);
      if (its_priority > highest) ties = 0;
      if (its_priority >= highest && random.one_in(++ties)) best = i;
      highest = std::max(highest, its_priority);
    }
    if (redraw_odds_ != 0 && random.one_in(redraw_odds_))
      priorities_.erase(choice.movers[best]->place);
    return best;
  }

 private:
  std::uint64_t priority(std::uint32_t place) {
    const auto [entry, is_new] = priorities_.try_emplace(place);
    if (is_new) entry->second = random.next();
    return entry->second;
  }

  std::unordered_map<std::uint32_t, std::uint64_t> priorities_;
  std::size_t steps_ = 0;
  /// Against a place getting a new priority when it is taken. In half of the runs no place does.
  const std::size_t redraw_odds_ = std::array<std::size_t, 4>{0, 0, 4, 32}[random.below(4)];
};

}  // namespace lockstep::detail::kernel
