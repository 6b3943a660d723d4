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
/// For a run that is a copy of another, whose only thread goes on from `place`.
std::unique_ptr<kernel::Body> main_thread_from(JumpTarget& place);
/// Call first on a new main thread. It starts the threads that libraries asked for before `main`.
void inherit_from_start_up();

/// Call when the libraries' constructors have run.
void end_wait_for_constructors();
void start_deferred_threads_for_real();

/// For work of ours. It takes no signal, and does not keep the program from ending.
void start_own_thread(void* (*body)(void*));
void start_detached_thread(const pthread_attr_t* attributes, void* (*body)(void*), void* argument);
/// Gives a new process its one thread, a copy of the running one, which begins at `fork`.
Thread& copy_thread_to(Process& child, JumpTarget& fork);

void destroy_thread_locals();

}  // namespace lockstep::explore
