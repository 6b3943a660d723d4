#include "history.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

namespace lockstep::detail::kernel {
namespace {

/// Finds the places where a candidate may overtake a step of the run.
class Overtakings {
 public:
  Overtakings(const History& history, const Bounds& bounds) : run_(history), bounds_(bounds) {
    for (const Postponement& one : run_.postponements) turns_.push_back({one.at, one.overtaken_at});
    for (Position at = 0; at < run_.path.size(); ++at) {
      if (run_.path_steps[at].has_other_picks || run_.path[at].is == Decision::Is::wake_at_pause)
        turns_.push_back({at, at});
      if (bound_of(run_.path[at])) unusual_.push_back(at);
    }
    std::ranges::sort(turns_, {}, &Turning::at);
  }

  void add_those_of(const Candidate& candidate, std::vector<Branch>& branches,
                    Doubts& doubts) const {
    const Position first = first_new_position(candidate);
    const auto try_at = [&](Position at) {
      const Decision& step = run_.path[at];
      const Footprint& other = run_.path_steps[at].footprint;
      Candidate there = candidate;
      if (candidate.footprint.expects != 0 && !other.reaches_everything) {
        there.footprint.writes = (candidate.footprint.expects & other.may_hold) != 0;
        if (!there.footprint.conflicts_with(other)) return;
      }
      if (step.is == Decision::Is::looping_step && step.number != candidate.decision.number &&
          !needs(candidate, at))
        doubts.cut(Bound::rounds, step.which);
      if (at >= first && may_overtake(there, at))
        branches.push_back({at, candidate.decision, candidate.needs});
    };
    const Position end = std::min(candidate.until, static_cast<Position>(run_.path.size()));
    if (candidate.only_at != nowhere) return try_at(candidate.only_at);
    for (Position at = first; candidate.footprint.reaches_everything && at < end; ++at) {
      if (!run_.path_steps[at].footprint.reaches_everything) try_at(at);
    }
    for (const std::uint32_t cell : candidate.footprint.cells) {
      if (cell == Footprint::no_cell) continue;
      const auto all = run_.order.conflicts_on(cell, candidate.footprint);
      const std::span before_end(all.begin(), std::ranges::lower_bound(all, end));
      for (const Position at : std::views::reverse(before_end)) {
        const Footprint& other = run_.path_steps[at].footprint;
        // If a write is needed, so is every earlier step on the cell.
        if (at < first || (other.writes && needs(candidate, at))) break;
        const bool is_tried_for_first_cell =
            cell != candidate.footprint.cells[0] &&
            std::ranges::count(other.cells, candidate.footprint.cells[0]) != 0;
        if (!is_tried_for_first_cell) try_at(at);
      }
    }
  }

  [[nodiscard]] bool is_within_bounds(const Branch& branch) const {
    const std::optional<Bound> bound = bound_of(branch.decision);
    const auto is_kept = [&](Position at) {
      const Position step = run_.step_of(at);
      return bound_of(run_.path[at]) == bound &&
             (at < branch.at ||
              run_.order.clocks.pasts.has(branch.needs, run_.path[step].number, step));
    };
    return !bound || std::cmp_less(std::ranges::count_if(unusual_, is_kept), bounds_.of(*bound));
  }

 private:
  /// Where the run leaves the default, and the step that it does so for.
  struct Turning {
    Position at;
    Position step;
  };

  [[nodiscard]] bool needs(const Candidate& candidate, Position at) const {
    return at != nowhere && run_.order.clocks.pasts.has(candidate.needs, run_.path[at].number, at);
  }

  /// A run that leaves the default for a step which the candidate does not need has a sibling that
  /// does not, and that one finds the branches before that point.
  [[nodiscard]] Position first_new_position(const Candidate& candidate) const {
    for (const Turning& turning : std::views::reverse(turns_)) {
      if (!needs(candidate, turning.step)) return turning.at + 1;
    }
    return 0;
  }

  [[nodiscard]] bool may_overtake(const Candidate& candidate, Position at) const {
    const Decision& step = run_.path[at];
    const bool is_open = step.is_taken_step() && step.is <= Decision::Is::overtaking_step;
    const bool is_other_move =
        step.number != candidate.decision.number || step.wake != candidate.decision.wake;
    if (!is_open || !is_other_move || needs(candidate, at)) return false;
    const PathStep& path_step = run_.path_steps[at];
    if (candidate.locks && (!path_step.found_first_cell_unowned ||
                            path_step.footprint.cells[0] != candidate.footprint.cells[0]))
      return false;
    return !has_had_its_turn(candidate, at) && keeps_overtaker_first(candidate, at);
  }

  /// Independent steps that overtake the same step do so in order of thread.
  [[nodiscard]] bool has_had_its_turn(const Candidate& candidate, Position at) const {
    for (Index i = run_.path_steps[at].earlier; i != nowhere; i = run_.postponements[i].earlier) {
      const Position overtaker = run_.postponements[i].overtaken_at;
      if (needs(candidate, overtaker) ||
          candidate.footprint.conflicts_with(run_.path_steps[overtaker].footprint))
        return false;
      if (candidate.decision.number < run_.path[overtaker].number) return true;
    }
    return false;
  }

  /// Nothing that an overtaking step depends on may depend on the step that it overtakes.
  [[nodiscard]] bool keeps_overtaker_first(const Candidate& candidate, Position at) const {
    for (Index i = run_.path_steps[at].outer; i != nowhere; i = run_.postponements[i].outer) {
      const Postponement& postponed = run_.postponements[i];
      const auto depends = [&](const Decision& step, const Footprint& footprint) {
        return step.number == run_.path[postponed.at].number ||
               footprint.conflicts_with(postponed.footprint);
      };
      if (depends(candidate.decision, candidate.footprint)) return false;
      for (Position later = at + 1; later < run_.path.size(); ++later) {
        if (run_.path[later].is_taken_step() && needs(candidate, later) &&
            depends(run_.path[later], run_.path_steps[later].footprint))
          return false;
      }
    }
    return true;
  }

  const History& run_;
  const Bounds& bounds_;
  std::vector<Turning> turns_;
  std::vector<Position> unusual_;
};

}  // namespace

std::optional<Bound> bound_of(const Decision& decision) {
  if (decision.is == Decision::Is::seldom_pick) return Bound::seldom_picks;
  if (!decision.is_taken_step()) return std::nullopt;
  if (decision.wake == Wake::spurious) return Bound::spurious_wakes;
  // A timeout is the default only when no thread is ready.
  if (decision.wake == Wake::timeout && decision.is == Decision::Is::overtaking_step)
    return Bound::early_timeouts;
  return std::nullopt;
}

std::vector<Branch> History::branches(const Bounds& bounds, Doubts& doubts) const {
  const Overtakings overtakings(*this, bounds);
  std::vector<Branch> all = other_picks;
  for (const Candidate& candidate : candidates) overtakings.add_those_of(candidate, all, doubts);
  std::erase_if(all, [&](const Branch& branch) {
    if (overtakings.is_within_bounds(branch)) return false;
    if (branch.decision.wake == Wake::timeout)
      doubts.cut(Bound::early_timeouts, branch.decision.which);
    return true;
  });
  note_cuts(bounds, doubts);
  // Late ones are tried first. Their searches are short, which keeps few runs in memory.
  std::ranges::sort(all, {}, [](const Branch& one) {
    const Decision& made = one.decision;
    return std::tuple(one.at, made.is, made.wake, made.number, made.which, one.needs.first);
  });
  return all;
}

}  // namespace lockstep::detail::kernel
