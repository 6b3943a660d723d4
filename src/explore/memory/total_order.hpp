// RC11's rule for sequentially consistent accesses and fences: they have one order. It need not be
// the order in which they run. The relation is `psc` in "Repairing Sequential Consistency in
// C/C++11" (Lahav and others, 2017), with C++20's "strongly happens before".
#pragma once

#include "explore/memory/access_log.hpp"

namespace lockstep::explore {

/// Whether there is still such an order with the last access of `log`. It takes effect before some
/// that have run, of which `first` is the earliest.
bool keeps_total_order(const AccessLog& log, std::size_t first);

}  // namespace lockstep::explore
