// The network's interfaces, of which a run has only the loopback.
#pragma once

#include "explore/execution/system_calls.hpp"

namespace lockstep::explore {

/// For an `ioctl` of sockets.
long control_interface(const Call& call);

}  // namespace lockstep::explore
