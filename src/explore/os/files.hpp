// Calls that take a path.
#pragma once

namespace lockstep::explore {

/// Call after each run.
void restore_files();

}  // namespace lockstep::explore
