#pragma once

#include "explore/search/program.hpp"
#include "explore/search/settings.hpp"

namespace lockstep::explore {

/// Searches the program, case by case if it has test cases, and prints the verdict. Returns the
/// exit status.
int run_session(const MainCall& entry, const Settings& settings, const kernel::Budget& budget);

}  // namespace lockstep::explore
