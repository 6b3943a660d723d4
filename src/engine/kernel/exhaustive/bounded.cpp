#include "bounded.hpp"

#include <algorithm>

#include "../random.hpp"
#include "../scheduler.hpp"

namespace lockstep::detail::kernel {

void Bounded::begin() {
  found_ = {};
  found_.branches.path.reserve(path.size() + 16);
  new_states_.clear();
  spare_ = static_cast<std::uint32_t>(bounds.preemptions.value_or(0));
  spurious_wakes_ = seldom_picks_ = 0;
  stale_answers_ = {};
  has_vain_round_ = is_pruned_ = false;
}

Bounded::Standing Bounded::standing_of(const Choice& choice, std::size_t index) const {
  const Context& thread = *choice.movers[index];
  if (choice.moves[index].wake == Wake::spurious) {
    return spurious_wakes_ < bounds.spurious_wakes && may_wake_spuriously(thread)
               ? Standing::ordinary
               : Standing::unwanted;
  }
  if (!is_systematic) return Standing::ordinary;
  const bool waits_in_vain = thread.loops.loop() == Loop::waiting &&
                             thread.loops.changes_before_round() == Scheduler::current().changes();
  return waits_in_vain || ends_run(thread) ? Standing::comes_last : Standing::ordinary;
}

/// The scheduler's default, unless that should come last and another thread is ready.
std::size_t Bounded::usual_move(const Choice& choice) const {
  if (!is_systematic || standing_of(choice, choice.preferred) == Standing::ordinary)
    return choice.preferred;
  std::size_t usual = choice.preferred;
  for (std::size_t i = 0; i < choice.moves.size(); ++i) {
    if (choice.moves[i].wake != Wake::ready) continue;
    if (standing_of(choice, i) == Standing::ordinary) return i;
    if (ends_run(*choice.movers[i])) usual = i;
  }
  return usual;
}

std::size_t Bounded::next(const Choice& choice) {
  const std::size_t usual = usual_move(choice);
  if (is_pruned_) return usual;
  const Move& usual_one = choice.moves[usual];
  const bool can_stay = usual_one.thread == choice.last && usual_one.wake == Wake::ready;
  if (const Loops& loops = choice.movers[usual]->loops; loops.loop() != Loop::none) {
    if (!loops.is_certain() && choice.moves.size() > 1)
      found_.doubts.cut(Bound::rounds, choice.movers[usual]->place);
    if (can_stay && loops.loop() == Loop::counting) return usual;
  }
  const bool only_waits =
      standing_of(choice, usual) == Standing::comes_last && !ends_run(*choice.movers[usual]);
  if (only_waits && clock == Clock::ordered) return usual;
  const auto preempts = [&](std::size_t i) {
    return i != usual && (can_stay || choice.moves[i].wake != usual_one.wake);
  };

  affordable_.assign(1, usual);
  for (std::size_t i = 0; i < choice.moves.size(); ++i) {
    if (i != usual && (spare_ > 0 || !preempts(i)) && standing_of(choice, i) == Standing::ordinary)
      affordable_.push_back(i);
  }
  if (affordable_.size() == 1) return usual;

  // Which thread may go on for free is part of the state.
  const bool is_new = found_.branches.path.size() >= path.size();
  is_pruned_ = is_new && was_searched(mix(choice.state, can_stay ? choice.last + 1 : 0));
  const std::size_t index = affordable_[pick(affordable_.size())];
  if (preempts(index)) --spare_;
  if (choice.moves[index].wake == Wake::spurious) ++spurious_wakes_;
  return index;
}

std::size_t Bounded::pick(std::size_t options) {
  if (is_pruned_) return 0;
  Path& made = found_.branches.path;
  const auto at = static_cast<Position>(made.size());
  const auto option = [&](std::size_t number) {
    return Decision{.number = static_cast<std::uint32_t>(number),
                    .which = static_cast<std::uint32_t>(options)};
  };
  if (at >= path.size()) {
    for (std::size_t number = options - 1; number > 0; --number)
      found_.branches.left.push_back({at, option(number)});
  } else if (path[at].which != options) {
    found_.doubts.has_diverged = true;
  }
  return made.emplace_back(option(at < path.size() ? path[at].number % options : 0)).number;
}

std::size_t Bounded::pick_seldom() {
  if (seldom_picks_ >= bounds.seldom_picks) {
    if (!has_vain_round_)
      found_.doubts.cut(Bound::seldom_picks, Scheduler::current().running().place);
    return 0;
  }
  const std::size_t picked = pick(2);
  seldom_picks_ += picked;
  return picked;
}

std::size_t Bounded::pick_allowed(std::size_t options, const IsAllowed& is_allowed) {
  if (is_pruned_) return 0;
  affordable_.assign(1, 0);
  for (std::size_t option = 1; option < options; ++option) {
    if (is_allowed(option) && stale_answers_.allow_another(bounds.rounds, found_.doubts))
      affordable_.push_back(option);
  }
  const std::size_t picked = affordable_.size() > 1 ? affordable_[pick(affordable_.size())] : 0;
  if (picked != 0) stale_answers_.add();
  return picked;
}

std::size_t Bounded::pick_at_pause(const Choice& choice) {
  affordable_.assign(1, 0);
  for (std::size_t i = 0; spare_ > 0 && i < choice.moves.size(); ++i) {
    if (standing_of(choice, i) == Standing::ordinary) affordable_.push_back(i + 1);
  }
  const std::size_t picked = affordable_.size() > 1 ? affordable_[pick(affordable_.size())] : 0;
  if (picked != 0) --spare_, ++spurious_wakes_;
  return picked;
}

bool Bounded::was_searched(std::uint64_t state) {
  if (!bounds.remembers_states) return false;
  const auto has_it = [&](const SearchedStates& states) {
    const auto known = states.find(state);
    return known != states.end() && known->second >= spare_;
  };
  if (has_it(own_) || (&shared_ != &own_ && has_it(shared_))) return true;
  new_states_.emplace_back(state, spare_);
  return false;
}

Branching::Findings Bounded::finish() {
  if (found_.branches.path.size() < path.size()) found_.doubts.has_diverged = true;
  if (std::max(own_.size(), shared_.size()) < max_states) {
    for (const auto& [state, spare] : new_states_) own_[state] = spare;
  }
  return std::move(found_);
}

}  // namespace lockstep::detail::kernel
