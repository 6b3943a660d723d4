#pragma once

#include <pthread.h>

#include "explore/execution/objects.hpp"
#include "explore/execution/view.hpp"
#include "explore/memory/races.hpp"

namespace lockstep::explore {

struct Mutex : Object {
  enum class Health : std::uint8_t { sound, owner_died, beyond_repair };

  kernel::Cell sleepers;  ///< Those with a deadline.
  View released;
  std::size_t extra_locks = 0;
  std::size_t condition_waiters = 0;
  std::size_t waiters = 0;
  std::size_t timed_waiters = 0;
  ThreadId last_owner = nobody;
  std::size_t overtakings =
      0;  ///< How often in a row that thread has locked it while another waited.
  Health health = Health::sound;

  void reset();
};

Mutex& mutex_at(pthread_mutex_t* mutex);

// For a condition's wait. Each returns 0 or an error.
int lock_mutex(pthread_mutex_t* mutex);
int unlock_without_a_step(pthread_mutex_t* mutex);

/// Call as a thread ends.
void abandon_robust_mutexes();

/// Call before taking any lock, with the times that it was taken while another thread waited.
/// Otherwise a thread that polls under the lock could keep it from the thread that it waits for.
void yield_if_overtaking(Object& lock, std::size_t& overtakings);

/// For a fork: the child's copy of each lock is held if the parent's is.
void inherit_mutexes(const Thread& child);
void inherit_shared_mutexes(const Thread& child);

[[noreturn]] void fail_for_destroyed(const char* kind);
[[noreturn]] void fail_for_stray_unlock();

/// For a function that initialises a lock or the like, after `LOCKSTEP_REPLACES`.
template <class T>
void begin_life(const volatile void* address) {
  check_access(address, 1, is_write, reinterpret_cast<const void*>(execution.self->caller));
  object_at<T>(address).reset();
}

}  // namespace lockstep::explore
