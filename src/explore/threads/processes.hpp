// `fork`, the end of a process, and the wait for it. A child's threads are scheduled like any
// other.
#pragma once

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// Each of its threads leaves when it next runs. `status` is as `wait` gives it.
void kill_process(Process& process, int status);
[[noreturn]] void end_child(int status);
/// Call as such a thread leaves.
void finish_killed_thread(Thread& thread);

/// For the first process as it ends: returns when its children can do no more.
void let_children_finish();

/// Whether `wanted` names it, as `kill` takes that: an ID, the caller's group, all, or a group.
bool is_named_by(const Process& process, pid_t wanted);

}  // namespace lockstep::explore
