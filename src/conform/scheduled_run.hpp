// One run of a scenario on a port whose platform the kit schedules.
#pragma once

#include "check/run/simulate.hpp"
#include "conform/link.hpp"

namespace lockstep::conform {

/// The kind of a failure that is the adapter's, and not the pool's.
inline constexpr std::string_view adapter_fault = "adapter";

/// An adapter that has been told `schedule`.
struct ScheduledAdapter {
  ScheduledAdapter(const process::Command& command, std::ofstream& trace) : link(command, trace) {
    link.send("schedule");
  }

  Link link;
  /// Those of a failed run stay where they are for ever, so later clients need other names.
  std::size_t abandoned_threads = 0;
};

kernel::Outcome run_scheduled(ScheduledAdapter& adapter, const check::Scenario& scenario,
                              kernel::Strategy& strategy, const check::RunOptions& options);

}  // namespace lockstep::conform
