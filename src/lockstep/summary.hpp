#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>

#include "lockstep/run_state.hpp"

namespace lockstep {

/// A pool's counters. They are exact when nothing in the pool is moving.
struct Summary {
  RunState run_state = RunState::running;
  std::size_t pool_size = 0;
  std::size_t active_count = 0;
  std::size_t queue_size = 0;
  std::size_t largest_pool_size = 0;
  std::uint64_t completed_task_count = 0;
};

inline std::string to_string(const Summary& summary) {
  using std::to_string;
  return std::string(to_string(summary.run_state)) + ", pool size " + to_string(summary.pool_size) +
         ", active " + to_string(summary.active_count) + ", queued " +
         to_string(summary.queue_size) + ", completed " + to_string(summary.completed_task_count);
}

inline std::ostream& operator<<(std::ostream& out, const Summary& summary) {
  return out << to_string(summary);
}

}  // namespace lockstep

#endif
