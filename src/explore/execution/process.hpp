// The threads of the running process, and its place among processes.
#pragma once

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

inline Thread& this_thread() { return *execution.self; }
inline Thread& thread_numbered(ThreadId id) { return *execution.process.threads[id]; }
/// The latest thread of this run to use it, or null.
inline Thread* thread_in_slot(std::size_t slot) {
  return slot < execution.process.in_slot.size() ? execution.process.in_slot[slot] : nullptr;
}
inline std::size_t living_threads() { return execution.process.living_threads; }

/// In a systematic run, every call on a descriptor or a path takes its step on this.
inline kernel::Cell& cell_of_descriptors() { return execution.process.tables.cell; }

inline bool is_child_process() { return execution.process.as_child != nullptr; }
/// What `getpid` gives.
inline pid_t own_process_id() { return execution.process.id; }

/// Call before waiting for ever for a descriptor or a signal.
inline void refuse_if_waiting_for_parent() {
  if (is_child_process() && living_threads() == 1)
    refuse("a child process that waits for its parent");
}

/// In a child: `status` is as `wait` gives it.
[[noreturn]] inline void end_child(int status) {
  execution.process.status = status;
  scheduler().stop();
}

}  // namespace lockstep::explore
