#include "exhaustive.hpp"

#include "../random.hpp"

namespace lockstep::detail::kernel {

std::size_t Exhaustive::next(const Choice& choice) {
  if (pruned_) return choice.preferred;
  const Move& usual = choice.moves[choice.preferred];
  const bool can_stay = usual.thread == choice.last && usual.wake == Wake::ready;
  const auto preempts = [&](std::size_t i) {
    return i != choice.preferred && (can_stay || choice.moves[i].wake != usual.wake);
  };

  affordable_.assign(1, choice.preferred);
  for (std::size_t i = 0; i < choice.moves.size(); ++i) {
    if (i == choice.preferred) continue;
    if (choice.moves[i].wake == Wake::spurious && (!spurious_ || woke_spuriously_)) continue;
    if (spare_ > 0 || !preempts(i)) affordable_.push_back(i);
  }
  if (affordable_.size() == 1) return choice.preferred;

  // Which thread may go on for free is part of the state.
  const bool is_new = depth_ == path_.size();
  pruned_ = is_new && already_searched(mix(choice.state, can_stay ? choice.last + 1 : 0));
  const std::size_t index = affordable_[branch(affordable_.size())];
  if (preempts(index)) --spare_;
  if (choice.moves[index].wake == Wake::spurious) woke_spuriously_ = true;
  return index;
}

std::size_t Exhaustive::pick(std::size_t options) { return branch(options); }

bool Exhaustive::advance() {
  while (!path_.empty() && ++path_.back().taken == path_.back().options) path_.pop_back();
  depth_ = 0;
  spare_ = bound_;
  pruned_ = woke_spuriously_ = false;
  return !path_.empty();
}

std::size_t Exhaustive::branch(std::size_t options) {
  if (pruned_) return 0;
  if (depth_ == path_.size()) path_.push_back({0, options});
  // The modulus only matters for a program that differs from run to run.
  return path_[depth_++].taken % options;
}

bool Exhaustive::already_searched(std::uint64_t state) {
  if (!cache_) return false;
  const auto known = searched_.find(state);
  if (known != searched_.end() && known->second >= spare_) return true;
  if (searched_.size() < max_states) searched_[state] = spare_;
  return false;
}

}  // namespace lockstep::detail::kernel
