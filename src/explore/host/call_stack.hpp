// What the unwinder can tell of the running thread.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace lockstep::explore {

using Stack = std::vector<std::uintptr_t>;  ///< Places in the code, innermost first.

Stack current_stack();

/// As the program had them when it called us. All are 0 if its frame is not found.
struct Registers {
  std::uintptr_t instruction = 0;
  std::uintptr_t stack_pointer = 0;
  std::array<std::uintptr_t, 6> kept{};  ///< Those that a call keeps: rbx, rbp and r12 to r15.

  bool operator==(const Registers&) const = default;
};
Registers registers_of_program();

/// Where the frame ends that lies above `stack_pointer` and will return to `caller`. 0 if the code
/// has no unwinding tables.
std::uintptr_t top_of_frame(std::uintptr_t stack_pointer, std::uintptr_t caller);

}  // namespace lockstep::explore
