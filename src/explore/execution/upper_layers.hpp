// All that a layer asks of those above it. Each function is defined in the layer that is named.
#pragma once

#include "explore/execution/steps.hpp"

namespace lockstep::explore {

// ---- memory ----

/// Call at a step on `object`, once `Execution::work_at_next_check` is reached. It lets time pass
/// for threads that only wait for it, and ends a run that is in a livelock, too long or out of
/// time.
void check_progress(const void* object);
/// Which allocation of the run made the block that holds `address`, or 0.
std::uint32_t life_of(const volatile void* address);

// ---- threads ----

// These are needed only once `Execution::has_signals` is set.

bool has_signal_to_handle();
/// Runs the handler of each signal that this thread does not block. `normally` if there was none.
Woken handle_signals();
/// At a step, the schedule chooses whether they arrive now. True if they did.
bool may_handle_signals();

// ---- io ----

/// -1 unless Linux has its file.
int real_descriptor(int number);
/// For a process that is about to fork, so that the two share the files from before the run.
void make_descriptor_table();
/// For a process that ends.
void close_all_descriptors();
/// At the end of a sleep. A timer that the thread set before it, for the same time, is due first.
void fire_own_timers();
/// `target` is null for a signal to the process.
void tell_signal_files(Thread* target);

// ---- suites ----

/// The place that a test framework's `output` gives for a failed check. Empty if it tells of none.
std::string place_of_failed_check(const std::string& output);

// ---- search ----

/// Call before a system call or the start of a thread, if `Conditions::prefix` is set.
void reach_possible_end_of_prefix();

}  // namespace lockstep::explore
