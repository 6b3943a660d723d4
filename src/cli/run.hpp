#pragma once

#include "cli/arguments.hpp"

namespace lockstep::cli {

inline constexpr int exit_holds = 0;
inline constexpr int exit_broken = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_unfinished = 3;

/// The `main` of each of our programs: parses the arguments, calls `command` and returns its exit
/// status. An error, lost output or a lack of memory is reported, and never passes for a verdict.
int run(int argc, char** argv, int (*command)(const Arguments&));

}  // namespace lockstep::cli
