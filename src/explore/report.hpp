// A failing run, told in terms of the user's own source.
#pragma once

#include <string>

#include "explore/runtime.hpp"

namespace lockstep::explore {

struct Report {
  std::string message;  ///< One line.
  std::string details;  ///< Who waits for what, or the stacks of the accesses at fault.
  kernel::Trace trace;
};

Report make_report(const kernel::Failure& failure, const Story& story);

}  // namespace lockstep::explore
