// Runs the program once, for real. That is for a listing of tests, and for the programs that a
// build makes to probe the compiler or to generate source.
#pragma once

#include "explore/search/program.hpp"

namespace lockstep::explore {

/// Whether it was linked by `lockstep-cc`, and is no program with threads to search.
bool is_tool_of_a_build(const MainCall& entry);

/// Returns what `main` does. The functions that we replace all call the originals from here on.
int run_natively(int (*main)(int, char**, char**), int argc, char** argv);

}  // namespace lockstep::explore
