// One run of the reduced search, with what is needed to find its branches. The method is in
// src/engine/README.md.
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
  Past past{};           ///< Of a step that was taken.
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
  Position ends_in = nowhere;  ///< The step after which the thread no longer stood ready.
};

/// A place where the run could have made an unusual decision.
struct Chance {
  Past needs;
  std::uint32_t place;
  Position ends_in;
  Position at = 0;  ///< For a pick: where in the path it would stand.
};

/// For an unusual decision: a spurious wake-up, an early timeout or a seldom pick.
std::optional<Bound> bound_of(const Decision& decision);

struct History {
  Path path;
  std::vector<PathStep> path_steps;
  Order order;
  std::vector<Postponement> postponements;
  std::vector<Candidate> candidates;
  std::vector<Branch> other_picks;
  std::vector<Chance> seldom_chances;
  std::vector<Position> ends_of_vain_rounds;  ///< See `Remark::went_round_in_vain`.

  /// The step in which the decision at `at` is made.
  [[nodiscard]] Position step_of(Position at) const {
    while (path[at].is_pick()) --at;
    return at;
  }
  void note_cuts(const Bounds& bounds, Doubts& doubts) const;

  /// The branches that no other run of the search finds, by position.
  [[nodiscard]] std::vector<Branch> branches(const Bounds& bounds, Doubts& doubts) const;
};

}  // namespace lockstep::detail::kernel
