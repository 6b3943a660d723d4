// The commands that run in the simulator.
#pragma once

#include "check/report.hpp"
#include "check/search.hpp"
#include "cli/arguments.hpp"

namespace lockstep::cli {

int run_check(const Arguments& arguments);
int run_replay(const Arguments& arguments);
int run_bugs(const Arguments& arguments);
void measure_bugs(const std::vector<std::string>& names);

/// `check`, of these scenarios or, if there are none, of generated ones.
int check_scenarios(const Arguments& arguments, std::vector<check::Scenario> scenarios);

/// Writes what `--save`, `--html` and `--failures` ask for.
void keep(const check::Replayed& replayed, const Arguments& arguments);

}  // namespace lockstep::cli
