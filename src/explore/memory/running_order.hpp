// Whether an access that takes effect before others could not simply have run before them.
//
// Two accesses to one location, of which one writes, have an edge of coherence. If those edges and
// the fixed order of steps have no cycle, the execution can run in its order of coherence.
// Otherwise some edges must run backwards. So that each execution is run once, that is decided for
// each edge in turn, by the thread of its source and then by that thread's order: an edge runs
// backwards just if the edges before it already lead from its target to its source.
#pragma once

#include "engine/kernel/exhaustive/clocks.hpp"
#include "explore/memory/access_log.hpp"

namespace lockstep::explore {

// Each is about the last access of `log`. `first` is the earliest that it takes effect before.

/// Whether each store that it misses leads to it, by happens-before and by conflicts.
bool closes_a_cycle(const AccessLog& log, std::size_t first);
/// Whether the rule above runs each of its edges as this run does.
bool is_chosen_order(const AccessLog& log, std::size_t first, const kernel::FixedOrder& fixed);
/// For a swap that fails, although it was declared to write. The search tries it on both sides of
/// each load, which makes no other execution. The same rule keeps one: it comes first if it can.
bool is_chosen_order_of_reads(const AccessLog& log, const kernel::FixedOrder& fixed);

}  // namespace lockstep::explore
