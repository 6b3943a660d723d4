#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lockstep {

/// The life of a pool, in order. It only ever moves forward.
enum class RunState : std::uint8_t {
  running,     ///< Accepts tasks.
  shutdown,    ///< Refuses tasks and finishes the queue.
  stop,        ///< Refuses tasks, abandons the queue and asks running tasks to stop.
  tidying,     ///< No workers are left; the `terminated` hook is running.
  terminated,  ///< The hook has returned.
};

constexpr std::string_view to_string(RunState state) {
  constexpr std::array<std::string_view, 5> names{"RUNNING", "SHUTDOWN", "STOP", "TIDYING",
                                                  "TERMINATED"};
  return names[static_cast<std::size_t>(state)];
}

}  // namespace lockstep

#endif
