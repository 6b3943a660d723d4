// One run of the program.
#pragma once

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// The program's `main`, and what it is given.
struct MainCall {
  int (*main)(int, char**, char**);
  std::vector<std::string> arguments;
};

/// Call once, when the libraries' constructors have run. Every run starts from that moment.
void prepare_process();

/// Static constructors, `main`, then static destructors.
kernel::Outcome run_program(const MainCall& entry, kernel::Strategy& strategy,
                            const Conditions& conditions);
const Findings& latest_run();
void forget_latest_run();

}  // namespace lockstep::explore
