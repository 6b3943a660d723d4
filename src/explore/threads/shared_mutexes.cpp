#include <pthread.h>

#include <cerrno>

#include "explore/execution/steps.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/mutexes.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

struct SharedMutex : Object {
  kernel::Cell sleepers;
  View released;
  View released_by_readers;
  std::size_t readers = 0;
  std::size_t waiting_writers = 0;
  std::size_t waiters = 0;
  std::size_t overtakings = 0;  ///< Locks that were taken at once while another thread waited.

  void reset() {
    Object::reset();
    released.clear();
    released_by_readers.clear();
    readers = waiting_writers = waiters = overtakings = 0;
  }
};

constexpr unsigned long in_use = 1, destroyed = 2;

SharedMutex& step_on(pthread_rwlock_t* address, bool only_tries) {
  auto& mutex = object_at<SharedMutex>(address);
  // Every way of making one clears this field, which the C library does not use.
  if (address->__data.__pad2 == 0) mutex.reset(), address->__data.__pad2 = in_use;
  only_tries ? void(step_to_read(Op::update, mutex)) : step(Op::update, mutex);
  check_access(address, 1, is_atomic);
  if (address->__data.__pad2 == destroyed) fail_for_destroyed("mutex");
  return mutex;
}

int lock_shared_mutex(pthread_rwlock_t* address, bool to_write, Instant deadline, int if_late) {
  const Thing thing{address, "mutex"};
  SharedMutex& mutex = step_on(address, if_late == EBUSY);
  if (mutex.cell.owner == execution.self->id && if_late != EBUSY) return EDEADLK;
  yield_if_overtaking(mutex, mutex.overtakings);
  const bool prefers_writers =
      address->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
  const auto is_free = [&] {
    return !mutex.cell.owner &&
           (to_write ? mutex.readers == 0 : !prefers_writers || mutex.waiting_writers == 0);
  };
  mutex.overtakings = is_free() && mutex.waiters > 0 ? mutex.overtakings + 1 : 0;
  const Waiting waiting(to_write ? "waits to lock @" : "waits to share @", thing, &mutex.cell);
  ++mutex.waiters;
  mutex.waiting_writers += to_write ? 1 : 0;
  const bool has_it = wait_until(mutex.sleepers, mutex.cell, deadline, is_free);
  mutex.waiting_writers -= to_write ? 1 : 0;
  --mutex.waiters;
  if (!has_it) {
    if (to_write && prefers_writers) wake(mutex.sleepers, /*all=*/true);
    show("fail to lock @", thing, Effect::reads);
    return if_late;
  }
  acquire(mutex.released);
  if (to_write) {
    acquire(mutex.released_by_readers);
    scheduler().set_owner(mutex.cell, execution.self->id);
  } else {
    ++mutex.readers;
  }
  note(Change::lock);
  show(to_write ? "lock @" : "share @", thing, to_write ? Effect::both : Effect::none);
  return 0;
}

}  // namespace

void inherit_shared_mutexes(const Thread& child) {
  ObjectTable<SharedMutex>::of_this_run().inherit_locks(
      child, [](const SharedMutex& from, SharedMutex& to) { to.readers = from.readers; });
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

extern "C" {

#define LOCKSTEP_SHARED_MUTEX(kind, to_write)                                           \
  int pthread_rwlock_##kind##lock(pthread_rwlock_t* mutex) {                            \
    LOCKSTEP_REPLACES(pthread_rwlock_##kind##lock, mutex);                              \
    return lock_shared_mutex(mutex, to_write, lockstep::kernel::never, 0);              \
  }                                                                                     \
  int pthread_rwlock_try##kind##lock(pthread_rwlock_t* mutex) {                         \
    LOCKSTEP_REPLACES(pthread_rwlock_try##kind##lock, mutex);                           \
    return lock_shared_mutex(mutex, to_write, Instant::zero(), EBUSY);                  \
  }                                                                                     \
  int pthread_rwlock_clock##kind##lock(pthread_rwlock_t* mutex, clockid_t clock,        \
                                       const timespec* time) {                          \
    LOCKSTEP_REPLACES(pthread_rwlock_clock##kind##lock, mutex, clock, time);            \
    if (!has_valid_fraction(time) || !is_clock_for_waits(clock)) return EINVAL;         \
    return lock_shared_mutex(mutex, to_write, deadline_at(clock, time), ETIMEDOUT);     \
  }                                                                                     \
  int pthread_rwlock_timed##kind##lock(pthread_rwlock_t* mutex, const timespec* time) { \
    return pthread_rwlock_clock##kind##lock(mutex, CLOCK_REALTIME, time);               \
  }
LOCKSTEP_SHARED_MUTEX(rd, false)
LOCKSTEP_SHARED_MUTEX(wr, true)

int pthread_rwlock_unlock(pthread_rwlock_t* address) {
  LOCKSTEP_REPLACES(pthread_rwlock_unlock, address);
  SharedMutex& mutex = step_on(address, /*only_tries=*/false);
  if (mutex.cell.owner == execution.self->id) {
    release(mutex.released);
    scheduler().set_owner(mutex.cell, std::nullopt);
  } else if (mutex.readers > 0) {
    release(mutex.released_by_readers);
    --mutex.readers;
  } else {
    fail_for_stray_unlock();
  }
  wake(mutex.sleepers, /*all=*/true);
  note(Change::unlock);
  show("unlock @", {address, "mutex"}, Effect::writes);
  return 0;
}

int pthread_rwlock_destroy(pthread_rwlock_t* mutex) {
  LOCKSTEP_REPLACES(pthread_rwlock_destroy, mutex);
  check_access(mutex, 1, is_write, __builtin_return_address(0));
  mutex->__data.__pad2 = destroyed;
  return 0;
}
}
