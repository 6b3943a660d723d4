// One run of the reduced search, with what is needed to find its branches. The method is in
// docs/exhaustive.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "order.hpp"

namespace lockstep::detail::kernel {

using Index = std::uint32_t;

/// A step that has been put off until another thread's step, which conflicts with it, is taken.
struct Postponement {
  Position at;
  Footprint footprint;
  Index outer;    ///< The one that was waiting to be overtaken when this one began.
  Index earlier;  ///< The last one of the same step.
  Position overtaken_at = nowhere;
};

/// What is known of each position of the path.
struct PathStep {
  Footprint footprint{};
  std::size_t step = 0;  ///< As the scheduler counts.
  bool has_other_picks = false;
  bool found_first_cell_unowned = false;
  Index outer = nowhere;  ///< As in `Postponement`, if this step were postponed.
  Index earlier = nowhere;
};

/// A step that a thread stood ready to take, whether or not it did.
struct Candidate {
  Decision decision;
  Footprint footprint;
  Past needs;
  bool locks = false;
  Position until = nowhere;  ///< The step could come before any position below this.
  Position only_at = nowhere;
};

/// Whether it is a spurious wake-up, an early timeout or a seldom pick, which `Bounds` limits.
bool is_unusual(const Decision& decision);

struct History {
  Path path;
  std::vector<PathStep> path_steps;
  Order order;
  std::vector<Postponement> postponements;
  std::vector<Candidate> candidates;
  std::vector<Branch> other_picks;

  /// The branches that no other run of the search finds, by position.
  [[nodiscard]] std::vector<Branch> branches(const Bounds& bounds, Doubts& doubts) const;
};

}  // namespace lockstep::detail::kernel
