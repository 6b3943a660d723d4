// The machine instructions that order memory, as Zydis decodes them.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "explore/host/modules.hpp"

namespace lockstep::explore {

__extension__ using Value = unsigned __int128;
/// Gives the new value for the old, or nothing for a compare-and-swap that fails.
using ChangeOfValue = std::function<std::optional<Value>(Value)>;

struct Instruction {
  /// An `exchange` with memory is locked with no prefix.
  enum class Kind : std::uint8_t { locked, exchange, fence, pause };

  Kind kind = Kind::locked;
  std::uintptr_t offset = 0;  ///< In its module.
  std::vector<std::uint8_t> bytes;
};

/// Those in the functions that the module's unwinding table lists.
std::vector<Instruction> ordering_instructions_in(const Module& module);

/// A locked instruction or an exchange that is about to run with these registers.
struct LockedUpdate {
  void* address = nullptr;
  std::size_t size = 0;
  ChangeOfValue change;
};
LockedUpdate update_by(const Instruction& instruction, const mcontext_t& registers);

/// Does what an exchange would, apart from moving on to the next instruction.
void perform_exchange(const Instruction& instruction, mcontext_t& registers);

}  // namespace lockstep::explore
