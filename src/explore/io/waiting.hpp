// A thread that waits for descriptors, perhaps for several at once.
#pragma once

#include <functional>

#include "explore/execution/steps.hpp"

namespace lockstep::explore {

/// Returns once `is_ready` may hold, or for a deadline or a signal. It is a cancellation point.
Woken await_descriptors(const std::function<bool()>& is_ready, Instant deadline);
void wake_those_now_ready();

}  // namespace lockstep::explore
