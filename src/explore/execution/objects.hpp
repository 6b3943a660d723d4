// Our state for the program's atomics, locks and the like.
#pragma once

#include <array>
#include <unordered_map>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// Anything of the program's that threads take steps on.
struct Object {
  struct Reads {
    std::uint32_t stretch = 0;
    std::uint32_t count = 0;
  };
  static constexpr ThreadId nobody = ~ThreadId{0};

  kernel::Cell cell;
  ThreadId last_user = nobody;
  std::vector<Reads> reads;  ///< By thread. No stretch is used again, so it needs no clearing.

  void reset() {
    if (cell.owner) scheduler().set_owner(cell, std::nullopt);
    cell.history = 0;
    last_user = nobody;
  }
};

/// Each type has a table of its own, so a mutex never inherits from a dead semaphore at the same
/// address. `T::reset` makes one as new: here at its first use in a run, and by its owner when the
/// program's object begins a new life. Objects are kept, since the same addresses come again.
template <class T>
T& object_at(const volatile void* address) {
  struct Kept {
    T object;
    std::uintptr_t address = 0;
    std::uint32_t run_number = 0;
  };
  struct Table {
    std::unordered_map<std::uintptr_t, Kept> all;
    std::array<Kept*, 4093> recent{};
    void reset() {
      constexpr std::size_t most_kept = 1 << 16;
      if (all.size() > most_kept) *this = {};
    }
  };
  auto& table = for_this_run<Table>();
  const std::uintptr_t at = number_of(address);
  Kept*& kept = table.recent[at % table.recent.size()];
  if (kept == nullptr || kept->address != at) {
    kept = &table.all[at];
    kept->address = at;
  }
  if (std::exchange(kept->run_number, run.number) != run.number) {
    // An earlier run may have ended with it locked.
    if constexpr (std::is_base_of_v<Object, T>) kept->object.cell.owner.reset();
    kept->object.reset();
  }
  return kept->object;
}

}  // namespace lockstep::explore
