// Our state for the program's atomics, locks and the like.
#pragma once

#include <array>
#include <unordered_map>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// Each type has a table of its own, so a mutex never inherits from a dead semaphore at the same
/// address. `T::reset` makes one as new: here at its first use in a run, and by its owner when the
/// program's object begins a new life. Only their memory outlives a run, since the same addresses
/// come again.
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
    std::uint32_t run_number = 0;
  };
  static constinit Table* kept_table = nullptr;
  if (kept_table == nullptr || kept_table->run_number != execution.number) [[unlikely]] {
    const InMode in_runtime;
    constexpr std::size_t most_kept = 1 << 16;
    if (kept_table == nullptr || kept_table->all.size() > most_kept)
      delete std::exchange(kept_table, new Table());
    kept_table->run_number = execution.number;
  }
  Table& table = *kept_table;
  const std::uintptr_t at = number_of(address);
  Kept*& kept = table.recent[at % table.recent.size()];
  if (kept == nullptr || kept->address != at) {
    kept = &table.all[at];
    kept->address = at;
  }
  if (std::exchange(kept->run_number, execution.number) != execution.number) {
    // An earlier run may have ended with it locked.
    if constexpr (std::is_base_of_v<Object, T>) kept->object.cell.owner.reset();
    kept->object.reset();
  }
  return kept->object;
}

}  // namespace lockstep::explore
