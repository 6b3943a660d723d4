// Runs the table itself on the kernel, with real tasks and workers. A failed proof gives a state
// that may not be reachable; this looks for a run that is.
#pragma once

#include <string>
#include <vector>

#include "kernel/scheduler.hpp"
#include "scenario/scenario.hpp"
#include "support/kernel_alias.hpp"
#include "table/table.hpp"

namespace lockstep::proof {

/// `taken` has an element for each row. Of a scenario's steps, it knows `execute`, both shutdowns,
/// `remove` and `prestart`, and in a task `throw` and `end_thread`.
kernel::Outcome run_table(const table::Table& table, const check::Scenario& scenario,
                          kernel::Strategy& strategy, std::vector<bool>& taken,
                          kernel::Trace* trace = nullptr);

struct TableSearch {
  std::string promise;  ///< Empty if none broke.
  std::string report;
  std::vector<bool> taken;
};

/// Samples small scenarios, first with no failing starts or allocations, and shrinks what fails.
TableSearch search_table(const table::Table& table, std::size_t runs);

}  // namespace lockstep::proof
