// Pipes and eventfds.
#pragma once

#include "explore/io/open_file.hpp"

namespace lockstep::explore {

/// For an `fcntl` that only a pipe has.
long control_pipe(OpenFile& file, const Call& call);

}  // namespace lockstep::explore
