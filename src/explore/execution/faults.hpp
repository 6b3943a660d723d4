// Failures of the system that the schedule may choose, with `--faults`.
#pragma once

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// Tokens store a bit for each, by its position.
enum class Fault : std::uint8_t { short_transfer, interruption, reset, thread_start, allocation };
inline constexpr std::array<std::string_view, 5> fault_names{"short", "eintr", "reset", "thread",
                                                             "memory"};

bool is_chosen(Fault fault);

/// Call at each chance of the fault.
inline bool happens(Fault fault) {
  return (execution.options->faults >> static_cast<unsigned>(fault) & 1U) != 0 && is_chosen(fault);
}

}  // namespace lockstep::explore
