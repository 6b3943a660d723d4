// The program's threads: how they start and end.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "explore/threads/cancellation.hpp"
#include "explore/execution/objects.hpp"

namespace lockstep::explore {

struct Destructor {
  void (*function)(void*);
  void* object;
  const void* module = nullptr;

  void call() const {
    const InMode as_program(Mode::program);
    function(object);
  }
};

struct PosixThread : Thread {
  std::string name;
  void* (*body)(void*) = nullptr;
  void* argument = nullptr;
  void* result = nullptr;
  bool is_joinable = true;
  Cancellation cancellation;
  Object end;                           ///< For joins that may give up.
  std::vector<Destructor> destructors;  ///< Of its `thread_local` variables.
  std::uint64_t processors = 0;         ///< A bit for each that it may run on.
  std::uint32_t futex_mask = 0;         ///< While it sleeps on one.
};

inline PosixThread& this_thread() { return static_cast<PosixThread&>(*run.self); }
PosixThread& thread_numbered(ThreadId id);
/// Null if it is no thread's.
PosixThread* thread_with(pthread_t handle);
/// The latest thread of this run to use it, or null.
PosixThread* thread_in_slot(std::size_t slot);

/// Above any that Linux gives out. It is also the main thread's ID, and the others count up from
/// it.
inline constexpr pid_t process_id = 5'000'000;
/// Null if no living thread has it. 0 is the caller.
PosixThread* thread_with_id(pid_t id);

/// Call once, when the libraries' constructors have run.
void prepare_threads();
/// Forgets the last run's threads, and makes the first of a new one.
std::unique_ptr<kernel::Body> main_thread(void* (*body)(void*));
/// Call first on that thread. It starts the threads that libraries asked for before `main`.
void inherit_from_start_up();

void start_deferred_threads_for_real();

/// For work of ours. It takes no signal, and does not keep the program from ending.
void start_own_thread(void* (*body)(void*));
/// For a child process.
void leave_only_this_thread();
std::size_t living_threads();

void destroy_thread_locals();
std::vector<const void*> pointers_kept_for_threads();

}  // namespace lockstep::explore
