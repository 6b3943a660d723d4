// `read`, `write` and their kin, on any kind of file.
#pragma once

#include "explore/io/open_file.hpp"

namespace lockstep::explore {

// Each waits unless the file or the transfer says not to. `number` is for the report.
long read_from(OpenFile& file, int number, Transfer& transfer);
long write_to_file(OpenFile& file, int number, Transfer& transfer);

/// Waits until `file` has one of `events`, or an error. Gives 0 to try again, or what the call
/// fails with.
long await_file(OpenFile& file, int number, unsigned events, const char* action, Instant deadline);

}  // namespace lockstep::explore
