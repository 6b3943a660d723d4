#include "explore/memory/access_log.hpp"

#include <algorithm>

namespace lockstep::explore {

AccessLog::AccessLog() {
  entries_.reserve(128);
  times_.reserve(1024);
}

std::uint32_t AccessLog::add_view() {
  const auto at = static_cast<std::uint32_t>(times_.size());
  const View& view = execution.self->view;
  times_.push_back(static_cast<std::uint32_t>(view.threads()));
  for (std::size_t thread = 0; thread < view.threads(); ++thread)
    times_.push_back(view.time_of(thread));
  return at;
}

void AccessLog::forget_if_long() {
  // What an exhaustive search may choose must not depend on how many unrelated steps came first.
  constexpr std::size_t most_when_sampling = 1024;
  if (entries_.size() < most_when_sampling || scheduler().is_systematic()) return;
  first_ += entries_.size();
  entries_.clear();
  times_.clear();
}

Logged& AccessLog::add(Location* location, std::size_t rank, AtomicUse use) {
  const Thread& self = *execution.self;
  const std::uint32_t view = add_view();
  const std::size_t previous =
      location != nullptr ? std::exchange(location->last_logged, last() + 1) : not_logged;
  return entries_.emplace_back(Logged{use, location, rank, previous, scheduler().steps(), self.id,
                                      self.view.time_of(self.id), false, view, view});
}

void AccessLog::note_acquired() { entries_.back().view = add_view(); }

void AccessLog::remove_last() {
  entries_.back().location->last_logged = entries_.back().previous;
  times_.resize(entries_.back().view_before);
  entries_.pop_back();
}

void AccessLog::note_stale(const Store& missed) {
  const Logged& stale = entries_.back();
  stale.location->has_had_stale_access = true;
  last_weak = last();
  first_overtaken = std::min(first_overtaken, missed.logged_as);
  for (std::size_t i = stale.previous; i >= first_; i = at(i).previous) {
    Logged& earlier = entries_[i - first_];
    if (earlier.rank < stale.rank) continue;
    first_overtaken = std::min(first_overtaken, i);
    if (stale.writes) earlier.rank += 4;
  }
}

}  // namespace lockstep::explore
