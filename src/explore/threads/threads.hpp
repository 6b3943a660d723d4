// The program's threads: how they start and end.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "explore/execution/objects.hpp"

namespace lockstep::explore {

/// Null if it is no thread's.
Thread* thread_with(pthread_t handle);
/// Null if no living thread has it. 0 is the caller.
Thread* thread_with_id(pid_t id);

/// Call once, when the libraries' constructors have run.
void prepare_threads();
/// Makes the first thread of a run.
std::unique_ptr<kernel::Body> main_thread(void* (*body)(void*));
/// Call first on that thread. It starts the threads that libraries asked for before `main`.
void inherit_from_start_up();

void start_deferred_threads_for_real();

/// For work of ours. It takes no signal, and does not keep the program from ending.
void start_own_thread(void* (*body)(void*));
/// For a child process.
void leave_only_this_thread();

void destroy_thread_locals();

}  // namespace lockstep::explore
