// The commands that run in the simulator.
#pragma once

#include "check/report/report.hpp"
#include "check/run/search.hpp"
#include "cli/arguments.hpp"

namespace lockstep::cli {

int run_check(const Arguments& arguments);
int run_explore(const Arguments& arguments);
int run_replay(const Arguments& arguments);
int run_bugs(const Arguments& arguments);
void measure_bugs(const std::vector<std::string>& names);

/// `check`, of these scenarios or, if there are none, of generated ones.
int check_scenarios(const Arguments& arguments, std::vector<check::Scenario> scenarios);

/// Moves a run of an entry that is gone to the entry that replaced it, and says so.
std::string move_from_retired_entry(check::SavedRun& run);

struct Shown {
  check::Replayed replayed;
  std::string note;  ///< Empty if it is the stored run. Otherwise it says that there was a search.
};
Shown replay_or_search(const check::SavedRun& run);

/// Refuses a `--save` or `--html` that could not be honoured, before the time is spent.
void require_outputs_writable(const Arguments& arguments);

/// Writes what `--save`, `--html` and `--failures` ask for.
void keep(const check::Replayed& replayed, const Arguments& arguments);

}  // namespace lockstep::cli
