// Which steps of a story its failure depends on.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "explore/execution/story.hpp"

namespace lockstep::explore {

/// Two steps on the way from a race's earlier access to its later one. The second saw the effect of
/// the first, but is not ordered after it.
struct WeakLink {
  std::size_t from;
  std::size_t to;
};
std::optional<WeakLink> weak_link(const Story& story);

/// For each step, 0 if the failure is about it, and more as it tells less.
std::vector<unsigned> rank_steps(const Story& story);
/// A step of this rank or more is one of very many like it.
inline constexpr unsigned rank_of_routine = 10;

/// `tell` runs the program with a story. It is called again if the steps that matter most came too
/// late to be given stacks.
Story tell_with_stacks(const std::function<void(Story&)>& tell);

}  // namespace lockstep::explore
