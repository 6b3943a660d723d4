#pragma once

#include <unordered_map>

#include "explore/runtime.hpp"

namespace lockstep::explore {

/// Our state for each of the program's objects of one kind, by address. `T::reset` makes it as new.
/// Entries are kept from run to run, since the same addresses come again.
template <class T>
T& object_at(const void* address) {
  struct Entry {
    T object;
    std::uint32_t run_number = 0;
  };
  static auto* const entries = new std::unordered_map<const void*, Entry>();
  static std::uint32_t last_run = 0;
  constexpr std::size_t most_kept = 1 << 16;
  if (std::exchange(last_run, run.number) != run.number && entries->size() > most_kept)
    entries->clear();
  Entry& entry = (*entries)[address];
  if (std::exchange(entry.run_number, run.number) != run.number) entry.object.reset();
  return entry.object;
}

inline void acquire(const View& released) { run.self->view.join(released); }

inline void release(View& released) {
  released.join(run.self->view);
  run.self->view.tick(run.self->id);
}

}  // namespace lockstep::explore
