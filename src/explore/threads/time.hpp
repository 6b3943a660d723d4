// Clocks and sleeps, on the kernel's ordered clock.
#pragma once

#include <sys/resource.h>

#include <ctime>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

// Each gives the kernel's deadline, which is `never` for null.
Instant deadline_at(clockid_t clock, const timespec* time);
Instant deadline_after(const timespec* length);

timespec as_timespec(Instant length);
rusage usage_for(Instant time);
// These are no readings of the program's, so they take no time.
timespec time_of_day();
Instant processor_time();

inline bool is_clock_for_waits(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC;
}
inline bool has_valid_fraction(const timespec* time) {
  return time->tv_nsec >= 0 && time->tv_nsec < 1'000'000'000;
}
inline bool is_valid_length(const timespec* time) {
  return time->tv_sec >= 0 && has_valid_fraction(time);
}

}  // namespace lockstep::explore
