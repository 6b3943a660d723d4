// Mutexes, conditions and the other things that a thread can wait for.
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <optional>

#include "explore/memory.hpp"
#include "explore/objects.hpp"
#include "explore/time.hpp"

namespace lockstep::explore {
namespace {

/// Our state for any such object. Each kind uses the part that it needs.
struct Sync {
  kernel::MutexCell cell;
  kernel::Cell sleepers;
  View released;
  View released_by_readers;
  std::size_t count = 0;  ///< Of a mutex's extra locks, of readers, of permits or of arrivals.
  std::size_t size = 0;   ///< Of a barrier.
  std::size_t phase = 0;

  /// At its first use in a run, so no thread can be locking it.
  void reset() {
    cell.owner.reset();
    released.clear();
    released_by_readers.clear();
    count = size = phase = 0;
  }
};

/// Takes a step on the object, which must not have been freed by then.
Sync& step_on(const volatile void* address, Op op = Op::update) {
  auto& sync = object_at<Sync>(const_cast<const void*>(address));
  step(op, sync.cell);
  check_access(address, 1, is_atomic, nullptr);
  return sync;
}

/// False if `deadline` comes first.
template <class Ready>
bool wait_until(Sync& sync, Instant deadline, const Ready& ready) {
  while (!ready()) {
    if (deadline <= scheduler().now() || !block(sync.sleepers, deadline)) return ready();
  }
  return true;
}

int type_of(const pthread_mutex_t* mutex) { return mutex->__data.__kind & 3; }

/// With no deadline it waits, and with one that is past it only tries.
int lock(const volatile void* mutex, int type, std::optional<Instant> deadline, int if_late) {
  const auto* object = const_cast<const void*>(mutex);
  auto& sync = object_at<Sync>(object);
  Thread& self = *run.self;
  if (sync.cell.owner == self.id && type == PTHREAD_MUTEX_RECURSIVE) return ++sync.count, 0;
  if (sync.cell.owner == self.id && type == PTHREAD_MUTEX_ERRORCHECK && if_late != EBUSY)
    return EDEADLK;
  const Waiting waiting("waits to lock @", object, "mutex");
  if (deadline) {
    step_to_read(Op::update, sync.cell, object);
    if (!wait_until(sync, *deadline, [&] { return !sync.cell.owner; })) {
      show("fail to lock @", object, "mutex");
      return if_late;
    }
    scheduler().set_owner(sync.cell, self.id);
  } else {
    scheduler().lock(sync.cell, {});
    resume(self);
  }
  acquire(sync.released);
  check_access(mutex, 1, is_atomic, nullptr);
  note(Change::lock);
  show("lock @", object, "mutex");
  return 0;
}

int unlock(const volatile void* mutex, int type, bool is_a_step) {
  const auto* object = const_cast<const void*>(mutex);
  Sync& sync = is_a_step ? step_on(mutex) : object_at<Sync>(object);
  if (sync.cell.owner != run.self->id) {
    if (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK) return EPERM;
    fail("assertion", name_of(run.self->id) + " unlocks a mutex that it does not hold");
  }
  if (sync.count > 0) return --sync.count, 0;
  release(sync.released);
  scheduler().unlock(sync.cell);
  wake(sync.sleepers, /*all=*/true);
  note(Change::unlock);
  if (is_a_step) show("unlock @", object, "mutex");
  return 0;
}

int wait_on(pthread_cond_t* condition, pthread_mutex_t* mutex, Instant deadline) {
  Sync& sync = step_on(condition, Op::wait);
  if (const int error = unlock(mutex, type_of(mutex), /*is_a_step=*/false)) return error;
  show("wait on @", condition, "condition");
  bool in_time = false;
  {
    const Waiting waiting("waits for @ to be notified", condition, "condition");
    in_time = block(sync.sleepers, deadline);
  }
  show(!in_time ? "time out" : scheduler().woke_for_no_reason() ? "wake for no reason" : "wake");
  lock(mutex, type_of(mutex), std::nullopt, 0);
  return in_time ? 0 : ETIMEDOUT;
}

int notify(pthread_cond_t* condition, bool all) {
  wake(step_on(condition, Op::notify).sleepers, all);
  note(Change::notify);
  show(all ? "notify all on @" : "notify one on @", condition, "condition");
  return 0;
}

int lock_shared_mutex(pthread_rwlock_t* mutex, bool to_write, Instant deadline, int if_late) {
  Sync& sync = step_on(mutex);
  if (sync.cell.owner == run.self->id && if_late != EBUSY) return EDEADLK;
  const Waiting waiting(to_write ? "waits to lock @" : "waits to share @", mutex, "mutex");
  if (!wait_until(sync, deadline,
                  [&] { return !sync.cell.owner && (!to_write || sync.count == 0); }))
    return if_late;
  acquire(sync.released);
  if (to_write) {
    acquire(sync.released_by_readers);
    scheduler().set_owner(sync.cell, run.self->id);
  } else {
    ++sync.count;
  }
  note(Change::lock);
  show(to_write ? "lock @" : "share @", mutex, "mutex");
  return 0;
}

int take_permit(sem_t* semaphore, Instant deadline, int if_late) {
  Sync& sync = step_on(semaphore);
  const Waiting waiting("waits for a permit from @", semaphore, "semaphore");
  if (!wait_until(sync, deadline, [&] { return sync.count > 0; })) return errno = if_late, -1;
  --sync.count;
  acquire(sync.released);
  note(Change::write);
  show("take a permit from @", semaphore, "semaphore");
  return 0;
}

/// For `pthread_once` and function statics. True if this thread must do the work and then
/// `end_once`.
bool begin_once(const void* flag, bool (*is_done)(const void*)) {
  Sync& sync = step_on(flag);
  const Waiting waiting("waits for @ to be initialised", flag, "flag");
  wait_until(sync, kernel::never, [&] { return !sync.cell.owner; });
  acquire(sync.released);
  if (is_done(flag)) return false;
  scheduler().set_owner(sync.cell, run.self->id);
  return true;
}

void end_once(const void* flag) {
  auto& sync = object_at<Sync>(flag);
  release(sync.released);
  scheduler().set_owner(sync.cell, std::nullopt);
  wake(sync.sleepers, /*all=*/true);
}

long futex(std::uint32_t* word, int operation, std::uint32_t value, const timespec* time) {
  const int command = operation & FUTEX_CMD_MASK;
  auto& sync = object_at<Sync>(word);
  step(Op::update, sync.cell);
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    const auto woken = static_cast<std::uint32_t>(std::min<std::size_t>(sync.count, value));
    for (std::uint32_t i = 0; i < woken; ++i) wake(sync.sleepers, /*all=*/false);
    // The system call orders the waker's stores before the sleeper's loads, but not as a lock
    // would.
    sync.released.join(run.self->view, /*only_visibility=*/true);
    run.self->view.tick(run.self->id);
    note(Change::notify);
    show(woken > 0 ? "wake sleepers on @" : "wake nobody on @", word, "atomic");
    return woken;
  }
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
    fail(unsupported, "futex operation " + std::to_string(command) + " cannot be scheduled");
  if (read_futex(word) != value) return errno = EAGAIN, -1;
  const clockid_t clock =
      (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  if (is_shown()) add_step("sleep, as @ is " + std::to_string(value), word, "atomic");
  const Waiting waiting(("sleeps until it is woken on @, which was " + std::to_string(value) +
                         " when it went to sleep")
                            .c_str(),
                        word, "atomic");
  ++sync.count;
  const bool in_time =
      block(sync.sleepers, command == FUTEX_WAIT ? deadline_after(time) : deadline_at(clock, time));
  --sync.count;
  acquire(sync.released);
  return in_time ? 0 : (errno = ETIMEDOUT, -1);
}

constexpr Instant at_once{0};

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own
using lockstep::kernel::never;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's names
extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  LOCKSTEP_REPLACES(pthread_mutex_lock, mutex);
  return lock(mutex, type_of(mutex), std::nullopt, 0);
}
int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  LOCKSTEP_REPLACES(pthread_mutex_trylock, mutex);
  return lock(mutex, type_of(mutex), at_once, EBUSY);
}
int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                            const timespec* time) noexcept {
  LOCKSTEP_REPLACES(pthread_mutex_clocklock, mutex, clock, time);
  return lock(mutex, type_of(mutex), deadline_at(clock, time), ETIMEDOUT);
}
int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}
int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  LOCKSTEP_REPLACES(pthread_mutex_unlock, mutex);
  return unlock(mutex, type_of(mutex), /*is_a_step=*/true);
}

int pthread_spin_lock(pthread_spinlock_t* spin) noexcept {
  LOCKSTEP_REPLACES(pthread_spin_lock, spin);
  return lock(spin, PTHREAD_MUTEX_NORMAL, std::nullopt, 0);
}
int pthread_spin_trylock(pthread_spinlock_t* spin) noexcept {
  LOCKSTEP_REPLACES(pthread_spin_trylock, spin);
  return lock(spin, PTHREAD_MUTEX_NORMAL, at_once, EBUSY);
}
int pthread_spin_unlock(pthread_spinlock_t* spin) noexcept {
  LOCKSTEP_REPLACES(pthread_spin_unlock, spin);
  return unlock(spin, PTHREAD_MUTEX_NORMAL, /*is_a_step=*/true);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  LOCKSTEP_REPLACES(pthread_cond_wait, condition, mutex);
  return wait_on(condition, mutex, never);
}
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* time) {
  LOCKSTEP_REPLACES(pthread_cond_clockwait, condition, mutex, clock, time);
  return wait_on(condition, mutex, deadline_at(clock, time));
}
int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* time) {
  // Where `pthread_cond_init` keeps the clock that its attributes name.
  const bool is_monotonic = (condition->__data.__wrefs & 2U) != 0;
  return pthread_cond_clockwait(condition, mutex, is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME,
                                time);
}
int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  LOCKSTEP_REPLACES(pthread_cond_signal, condition);
  return notify(condition, /*all=*/false);
}
int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  LOCKSTEP_REPLACES(pthread_cond_broadcast, condition);
  return notify(condition, /*all=*/true);
}

#define LOCKSTEP_SHARED_MUTEX(kind, to_write)                                                    \
  int pthread_rwlock_##kind##lock(pthread_rwlock_t* mutex) noexcept {                            \
    LOCKSTEP_REPLACES(pthread_rwlock_##kind##lock, mutex);                                       \
    return lock_shared_mutex(mutex, to_write, never, 0);                                         \
  }                                                                                              \
  int pthread_rwlock_try##kind##lock(pthread_rwlock_t* mutex) noexcept {                         \
    LOCKSTEP_REPLACES(pthread_rwlock_try##kind##lock, mutex);                                    \
    return lock_shared_mutex(mutex, to_write, at_once, EBUSY);                                   \
  }                                                                                              \
  int pthread_rwlock_clock##kind##lock(pthread_rwlock_t* mutex, clockid_t clock,                 \
                                       const timespec* time) noexcept {                          \
    LOCKSTEP_REPLACES(pthread_rwlock_clock##kind##lock, mutex, clock, time);                     \
    return lock_shared_mutex(mutex, to_write, deadline_at(clock, time), ETIMEDOUT);              \
  }                                                                                              \
  int pthread_rwlock_timed##kind##lock(pthread_rwlock_t* mutex, const timespec* time) noexcept { \
    return pthread_rwlock_clock##kind##lock(mutex, CLOCK_REALTIME, time);                        \
  }
LOCKSTEP_SHARED_MUTEX(rd, false)
LOCKSTEP_SHARED_MUTEX(wr, true)

int pthread_rwlock_unlock(pthread_rwlock_t* mutex) noexcept {
  LOCKSTEP_REPLACES(pthread_rwlock_unlock, mutex);
  Sync& sync = step_on(mutex);
  if (sync.cell.owner == run.self->id) {
    release(sync.released);
    scheduler().set_owner(sync.cell, std::nullopt);
  } else if (sync.count > 0) {
    release(sync.released_by_readers);
    --sync.count;
  } else {
    fail("assertion", name_of(run.self->id) + " unlocks a mutex that it does not hold");
  }
  wake(sync.sleepers, /*all=*/true);
  note(Change::unlock);
  show("unlock @", mutex, "mutex");
  return 0;
}

int sem_init(sem_t* semaphore, int shared, unsigned permits) noexcept {
  LOCKSTEP_REPLACES(sem_init, semaphore, shared, permits);
  object_at<Sync>(semaphore).count = permits;
  return 0;
}
int sem_post(sem_t* semaphore) noexcept {
  LOCKSTEP_REPLACES(sem_post, semaphore);
  Sync& sync = step_on(semaphore);
  ++sync.count;
  release(sync.released);
  wake(sync.sleepers, /*all=*/true);
  note(Change::notify);
  show("add a permit to @", semaphore, "semaphore");
  return 0;
}
int sem_wait(sem_t* semaphore) {
  LOCKSTEP_REPLACES(sem_wait, semaphore);
  return take_permit(semaphore, never, 0);
}
int sem_trywait(sem_t* semaphore) noexcept {
  LOCKSTEP_REPLACES(sem_trywait, semaphore);
  return take_permit(semaphore, at_once, EAGAIN);
}
int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
  LOCKSTEP_REPLACES(sem_clockwait, semaphore, clock, time);
  return take_permit(semaphore, deadline_at(clock, time), ETIMEDOUT);
}
int sem_timedwait(sem_t* semaphore, const timespec* time) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}
int sem_getvalue(sem_t* semaphore, int* permits) noexcept {
  LOCKSTEP_REPLACES(sem_getvalue, semaphore, permits);
  *permits = static_cast<int>(step_on(semaphore, Op::load).count);
  return 0;
}

int pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* attributes,
                         unsigned size) noexcept {
  LOCKSTEP_REPLACES(pthread_barrier_init, barrier, attributes, size);
  object_at<Sync>(barrier).size = size;
  return size > 0 ? 0 : EINVAL;
}
int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  LOCKSTEP_REPLACES(pthread_barrier_wait, barrier);
  Sync& sync = step_on(barrier);
  const std::size_t phase = sync.phase;
  // One view for odd phases and one for even, since a fast thread may arrive again before all
  // leave.
  View& arrivals = phase % 2 == 0 ? sync.released : sync.released_by_readers;
  release(arrivals);
  note(Change::notify);
  show("arrive at @", barrier, "barrier");
  const bool is_last = ++sync.count == sync.size;
  if (is_last) {
    sync.count = 0;
    ++sync.phase;
    wake(sync.sleepers, /*all=*/true);
  }
  const Waiting waiting("waits at @", barrier, "barrier");
  wait_until(sync, never, [&] { return sync.phase != phase; });
  acquire(arrivals);
  return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}
int pthread_barrier_destroy(pthread_barrier_t* /*barrier*/) noexcept { return 0; }

int pthread_once(pthread_once_t* flag, void (*initialise)()) {
  LOCKSTEP_REPLACES(pthread_once, flag, initialise);
  constexpr int done = 2;  // As the C library marks it, for flags that it handled before the run.
  if (!begin_once(flag, [](const void* at) { return *static_cast<const int*>(at) == done; }))
    return 0;
  // Also when `initialise` throws, after which another thread may try.
  const std::unique_ptr<const void, void (*)(const void*)> ends(flag, end_once);
  const InMode as_program(Mode::program);
  initialise();
  *flag = done;
  return 0;
}

// The program reads a guard's first byte itself, with an acquire load, before it calls these.
int __cxa_guard_acquire(std::int64_t* guard) {
  const auto is_done = [](const void* at) { return *static_cast<const std::uint8_t*>(at) != 0; };
  if (mode != Mode::program) return is_done(guard) ? 0 : 1;
  const InMode in_runtime;
  return begin_once(guard, is_done) ? 1 : 0;
}
void __cxa_guard_abort(std::int64_t* guard) noexcept {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  end_once(guard);
}
void __cxa_guard_release(std::int64_t* guard) noexcept {
  auto* is_done = reinterpret_cast<std::uint8_t*>(guard);
  if (mode == Mode::program) store_release(is_done, 1);
  *is_done = 1;
  __cxa_guard_abort(guard);
}

long syscall(long number, ...) noexcept {  // NOLINT(modernize-avoid-variadic-functions)
  std::array<void*, 6> with{};
  va_list list;
  va_start(list, number);
  for (void*& argument : with) argument = va_arg(list, void*);
  va_end(list);
  LOCKSTEP_REPLACES(syscall, number, with[0], with[1], with[2], with[3], with[4], with[5]);
  if (number == SYS_gettid) return 1000 + run.self->id;
  if (number != SYS_futex)
    fail(unsupported, "system call " + std::to_string(number) + " cannot be scheduled");
  return futex(static_cast<std::uint32_t*>(with[0]),
               static_cast<int>(reinterpret_cast<std::intptr_t>(with[1])),
               static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(with[2])),
               static_cast<const timespec*>(with[3]));
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
