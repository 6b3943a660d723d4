// A failing run, told in terms of the user's own source.
#pragma once

#include <string>

#include "explore/execution/story.hpp"
#include "support/json.hpp"

namespace lockstep::explore {

struct Report {
  std::string message;  ///< One line.
  std::string details;  ///< Who waits for what, or the stacks of the accesses at fault.
  kernel::Trace trace;
  Json stacks =
      Json::array();  ///< All that `details` speaks of, whole. The first is where it fails.
};

/// Unless `all_steps`, the steps inside one call to a library share a row, and a long run keeps
/// only the rows that its failure depends on.
Report make_report(const kernel::Failure& failure, const Story& story, bool all_steps);

/// What each waiting thread waits for, and where.
std::string waits_of(const Story& story);

}  // namespace lockstep::explore
