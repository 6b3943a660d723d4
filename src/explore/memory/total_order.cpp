#include "explore/memory/total_order.hpp"

#include <algorithm>

namespace lockstep::explore {
namespace {

bool is_coherence_before(const TotalOrder::Access& one, const TotalOrder::Access& other) {
  return one.location == other.location &&
         (one.store < other.store || (one.store == other.store && one.writes && !other.writes));
}

}  // namespace

void TotalOrder::reset() {
  count_ = 0;
  first_step_ = execution.steps;
  first_overtaken_ = SIZE_MAX;
}

void TotalOrder::add(const Access& access) {
  // What an exhaustive search may choose must not depend on how many unrelated steps came first.
  constexpr std::size_t most_when_sampling = 256;
  if (count_ == most_when_sampling && !scheduler().is_systematic()) reset();
  if (count_ == operations_.size()) operations_.emplace_back();
  Operation& added = operations_[count_++];
  added.access = access;
  added.thread = execution.self->id;
  added.view = execution.self->view;
}

std::size_t TotalOrder::first_from(const void* location, std::size_t store) const {
  std::size_t first = 0;
  while (first < count_ && (operations_[first].access.location != location ||
                            operations_[first].access.store < store))
    ++first;
  return first;
}

void TotalOrder::note_missed(const void* location, std::size_t newer) {
  first_overtaken_ = std::min(first_overtaken_, first_from(location, newer));
}

bool TotalOrder::may_come_first(const Access& load, std::size_t since) const {
  if (since < first_step_) return false;
  // No chain from an operation on a newer store to the load can pass through an earlier one.
  const std::size_t first = std::min(first_overtaken_, first_from(load.location, load.store + 1));
  const Operation asking{load, execution.self->id, execution.self->view};
  std::vector<const Operation*> before{&asking};
  std::vector<bool> is_before(count_);
  for (std::size_t next = 0; next < before.size(); ++next) {
    const Operation& later = *before[next];
    for (std::size_t i = first; i < count_; ++i) {
      const Operation& one = operations_[i];
      if (is_before[i]) continue;
      const bool happens_before =
          one.thread == later.thread ? &later == &asking || &one < &later
                                     : later.view.follows(one.thread, one.view.time_of(one.thread));
      if (!happens_before && !is_coherence_before(one.access, later.access)) continue;
      if (is_coherence_before(load, one.access)) return false;
      is_before[i] = true;
      before.push_back(&one);
    }
  }
  return true;
}

}  // namespace lockstep::explore
