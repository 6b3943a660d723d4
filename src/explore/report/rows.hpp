// The table of a story's steps.
#pragma once

#include "explore/report/names.hpp"

namespace lockstep::explore {

kernel::Trace make_table(const Story& story, Names& names, bool all_steps);

}  // namespace lockstep::explore
