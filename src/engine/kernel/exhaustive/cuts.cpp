// Whether a bound on unusual decisions has kept an execution from the search.
//
// The search runs every execution that has no more of them than the bound. Any other begins like
// one that has just so many, and then a chance of one more. That chance does not matter if a thread
// has first gone round in vain, since the same run without that round has one to spare.
#include <algorithm>

#include "history.hpp"

namespace lockstep::detail::kernel {
namespace {

class ChancesLeft {
 public:
  ChancesLeft(const History& run, Bound bound) : run_(run) {
    for (Position at = 0; at < run.path.size(); ++at) {
      if (bound_of(run.path[at]) == bound) made_.push_back(at);
    }
  }

  [[nodiscard]] std::size_t made() const { return made_.size(); }

  [[nodiscard]] bool could_come_next(const Chance& chance) const {
    const auto has_passed = [&](Position made) {
      return chance.ends_in != nowhere && made >= chance.at && has(past_of(made), chance.ends_in);
    };
    const auto comes_first = [&](Position step) {
      return has(chance.needs, step) ||
             std::ranges::any_of(made_, [&](Position made) { return has(past_of(made), step); });
    };
    return std::ranges::none_of(made_, has_passed) &&
           std::ranges::none_of(run_.ends_of_vain_rounds, comes_first);
  }

 private:
  [[nodiscard]] bool has(Past past, Position step) const {
    return run_.order.clocks.pasts.has(past, run_.path[step].number, step);
  }
  [[nodiscard]] Past past_of(Position at) const { return run_.path_steps[run_.step_of(at)].past; }

  const History& run_;
  std::vector<Position> made_;
};

}  // namespace

void History::note_cuts(const Bounds& bounds, Doubts& doubts) const {
  const auto check = [&](Bound bound, const std::vector<Chance>& chances) {
    if (chances.empty()) return;
    const ChancesLeft left(*this, bound);
    for (const Chance& chance : chances) {
      if (left.made() >= bounds.of(bound) && left.could_come_next(chance))
        return doubts.cut(bound, chance.place);
    }
  };
  std::vector<Chance> wakes;
  for (const Candidate& one : candidates) {
    if (one.decision.wake == Wake::spurious && one.only_at == nowhere)
      wakes.push_back({one.needs, one.decision.which, one.ends_in});
  }
  check(Bound::spurious_wakes, wakes);
  check(Bound::seldom_picks, seldom_chances);
}

}  // namespace lockstep::detail::kernel
