// Where in its location's modification order an access takes effect. A load may read an older
// store, and a store may come before those that have run.
#pragma once

#include <functional>

#include "explore/memory/access_log.hpp"

namespace lockstep::explore {

/// What the access does if this store is the one before it.
using UseAfter = std::function<AtomicUse(const Store&)>;

/// A quick test, which most accesses fail.
inline bool may_miss_a_store(Location& location) {
  return location.kept() > 1 && !location.at(0).is_seen_by(execution.self->view);
}

/// The age of the store that it follows. `is_seq_cst` is whether it is so whatever it finds.
std::size_t pick_age(Location& location, const UseAfter& use_after, bool is_seq_cst);

/// Whether the run is the one that stands for its execution, given that the last logged access is a
/// swap that failed although it was declared to write.
bool stands_for_failed_swap();

}  // namespace lockstep::explore
