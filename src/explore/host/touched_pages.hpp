// Which pages of private, anonymous memory have ever been read or written. The others hold only
// zeros. If Linux does not tell, every page counts as touched.
#pragma once

#include <vector>

#include "explore/host/snapshot.hpp"

namespace lockstep::explore {

/// `pages` must be whole pages, here and below.
std::vector<Bytes> touched_pages(Bytes pages);

void watch_for_touches(Bytes pages);
/// Each watched page that has been touched, and that no earlier call has returned.
std::vector<Bytes> newly_touched_pages();
/// Call in a forked child, whose count of page faults starts again.
void restart_watch_for_touches();

}  // namespace lockstep::explore
