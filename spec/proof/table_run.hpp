// Runs the table itself on the kernel, with named tasks and a clock. A failed proof gives a state
// that may not be reachable, and this looks for a run that is.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "check/scenario/scenario.hpp"
#include "check/table/table.hpp"
#include "engine/kernel/scheduler.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::proof {

/// What runs of the table have reached.
struct Reached {
  std::vector<bool> rows;
  std::set<std::string> outcomes{};  ///< At the first rest, as `check::Judge::outcome` gives them.
};

/// Actions of the scenario that have no call in the table are skipped. `resume_on` stands for any
/// task that may go beyond the capacity.
kernel::Outcome run_table(const table::Table& table, const check::Scenario& scenario,
                          kernel::Strategy& strategy, Reached& reached,
                          kernel::Trace* trace = nullptr);

struct TableSearch {
  std::string promise;  ///< Empty if none broke.
  std::string report;
  Reached reached;
};

/// Samples small scenarios of these kinds of pool, and shrinks what fails.
TableSearch search_table(const table::Table& table, std::size_t runs,
                         const std::vector<table::Bits>& kinds);
/// The same, of one scenario.
TableSearch search_table(const table::Table& table, std::size_t runs,
                         const check::Scenario& scenario);

}  // namespace lockstep::proof
