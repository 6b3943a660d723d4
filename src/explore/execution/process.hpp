// The threads of the running process, and its place among processes.
#pragma once

#include <ranges>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

inline Thread& this_thread() { return *execution.self; }
inline Process& this_process() { return *execution.process; }
inline Thread& thread_numbered(ThreadId id) { return *execution.threads_by_id[id]; }
/// The latest thread of this process to use it, or null.
inline Thread* thread_in_slot(std::size_t slot) {
  return slot < this_process().in_slot.size() ? this_process().in_slot[slot] : nullptr;
}
/// Those that have ended too, until their slots are used again.
inline auto threads_of(const Process& process) {
  return process.in_slot | std::views::filter([](const Thread* one) { return one != nullptr; });
}
inline std::size_t living_threads() { return this_process().living_threads; }

inline Process& process_numbered(std::uint32_t number) {
  return number == 0 ? execution.first_process : *execution.children[number - 1];
}
/// Those that have ended too.
inline auto all_processes() {
  return std::views::iota(0U, static_cast<std::uint32_t>(execution.children.size() + 1)) |
         std::views::transform(process_numbered);
}

/// In a systematic run, every call on a descriptor or a path takes its step on this.
inline kernel::Cell& cell_of_descriptors() { return execution.tables.cell; }

inline bool is_child_process() { return this_process().number != 0; }
/// What `getpid` gives.
inline pid_t own_process_id() { return this_process().id; }

}  // namespace lockstep::explore
