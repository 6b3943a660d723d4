#pragma once

#include "explore/runtime.hpp"

namespace lockstep::explore {

/// The program's `main`, and what it is given.
struct Entry {
  int (*main)(int, char**, char**);
  std::vector<std::string> arguments;
};

/// One run from fresh memory: static constructors, `main`, then static destructors.
kernel::Outcome run_program(const Entry& entry, kernel::Strategy& strategy, Options& options,
                            std::size_t max_steps, Story* story);

/// Ends the run as `exit` ends a process. `orderly` runs the destructors and `atexit` handlers
/// first.
[[noreturn]] void end_program(int status, bool orderly);

}  // namespace lockstep::explore
