// The ways in which a program ends.
#pragma once

#include <cstdint>

namespace lockstep::explore {

enum class Ending : std::uint8_t {
  abrupt,   ///< As by `_exit`.
  orderly,  ///< As by `exit`, with `atexit` handlers and destructors.
  from_main,
};

/// As Automake and Meson define it.
inline constexpr int status_of_skip = 77;

/// Call once, before the snapshot.
void prepare_exits();
/// Gives the C library those that libraries have given us, for a program that runs for real.
void hand_over_exit_handlers();
[[noreturn]] void end_program(int status, Ending ending);

}  // namespace lockstep::explore
