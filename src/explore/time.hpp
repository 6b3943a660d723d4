#pragma once

#include <ctime>

#include "explore/runtime.hpp"

namespace lockstep::explore {

// Each gives the kernel's deadline, which is `never` for null.
Instant deadline_at(clockid_t clock, const timespec* time);
Instant deadline_after(const timespec* length);

}  // namespace lockstep::explore
