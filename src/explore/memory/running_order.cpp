#include "explore/memory/running_order.hpp"

#include <algorithm>

namespace lockstep::explore {
namespace {

/// Whether each access from `first` on that `is_wanted` leads to the last. `precedes` gives the
/// edges that hold for all later accesses of a thread, and `links` those at one location.
bool all_lead_to_last(const AccessLog& log, std::size_t first, const auto& is_wanted,
                      const auto& precedes, const auto& links, bool links_all_conflicts = false) {
  const Logged& last = log.at(log.last());
  std::vector<bool> is_linked(log.last() + 1 - first);
  std::vector<const Logged*> latest{&last};  // Of each thread, among those that lead to it.
  for (std::size_t index = log.last(); index >= first; --index) {
    const Logged& entry = log.at(index);
    if (std::ranges::count(latest, entry.thread, &Logged::thread) == 0) {
      const auto follows = [&](const Logged* later) { return precedes(entry, *later); };
      if (!is_linked[index - first] && std::ranges::none_of(latest, follows)) {
        if (entry.location == last.location && is_wanted(entry)) return false;
        continue;
      }
      latest.push_back(&entry);
    }
    for (std::size_t i = entry.previous; i >= first; i = log.at(i).previous) {
      if (!links(log.at(i), entry)) continue;
      is_linked[i - first] = true;
      if (links_all_conflicts && log.at(i).writes) break;  // That one links the rest.
    }
  }
  return true;
}

bool reads_from(const Logged& store, const Logged& load) {
  return store.writes && load.reads && load.rank > store.rank && load.rank - store.rank <= 4;
}

auto fixed_edges(const kernel::FixedOrder& fixed) {
  return [&fixed](const Logged& earlier, const Logged& later) {
    return fixed.precedes(earlier.thread, earlier.step, later.step);
  };
}

/// Whether an edge from `source` is decided before those of `last`.
bool is_decided_first(const Logged& source, const Logged& last) {
  return &source != &last && source.thread <= last.thread;
}

}  // namespace

bool closes_a_cycle(const AccessLog& log, std::size_t first) {
  const Logged& last = log.at(log.last());
  return all_lead_to_last(
      log, first, [&](const Logged& other) { return other.writes && other.rank > last.rank; },
      [&](const Logged& earlier, const Logged& later) {
        return log.happens_before(earlier, later);
      },
      [&](const Logged& earlier, const Logged& later) {
        return (earlier.writes || later.writes) && (&later != &last || earlier.rank < last.rank);
      },
      /*links_all_conflicts=*/true);
}

bool is_chosen_order(const AccessLog& log, std::size_t first, const kernel::FixedOrder& fixed) {
  const Logged& last = log.at(log.last());
  return all_lead_to_last(
      log, first,
      [&](const Logged& other) { return (other.writes || last.writes) && other.rank > last.rank; },
      fixed_edges(fixed),
      [&](const Logged& earlier, const Logged& later) {
        return reads_from(earlier, later) ||
               ((earlier.writes || later.writes) &&
                is_decided_first(earlier.rank < later.rank ? earlier : later, last));
      });
}

bool is_chosen_order_of_reads(const AccessLog& log, const kernel::FixedOrder& fixed) {
  const Logged& last = log.at(log.last());
  std::size_t first = log.last();
  while (log.at(first).previous != not_logged && !log.at(log.at(first).previous).writes)
    first = log.at(first).previous;
  const auto comes_first = [](const Logged& one, const Logged& other) {
    return one.was_declared_to_write && (!other.was_declared_to_write || one.thread < other.thread);
  };
  return all_lead_to_last(
      log, first, [&](const Logged& other) { return comes_first(last, other); }, fixed_edges(fixed),
      [&](const Logged& earlier, const Logged& later) {
        return earlier.writes || later.writes ||
               (comes_first(earlier, later) && is_decided_first(earlier, last)) ||
               (comes_first(later, earlier) && is_decided_first(later, last));
      });
}

}  // namespace lockstep::explore
