// The case `scheduled`: the checker's own search, shrinking and replay, of a port.
#pragma once

#include "cli/arguments.hpp"
#include "conform/cases.hpp"
#include "conform/report.hpp"

namespace lockstep::conform {

/// `given` is the scenario of `--scenario`, or null.
void play_scheduled(const process::Command& adapter, const Features& features,
                    const std::set<std::string>& known_faults, const check::Scenario* given,
                    const cli::Arguments& arguments, std::ofstream& trace, Row& row);

}  // namespace lockstep::conform
