// Mutexes and spin locks.
#include "explore/threads/mutexes.hpp"

#include <algorithm>
#include <cerrno>
#include <optional>

#include "explore/execution/steps.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

/// The C library keeps a mutex's attributes in one number, and sets it to -1 on destroying it.
class Kind {
 public:
  explicit Kind(const pthread_mutex_t* mutex)
      : bits_(mutex != nullptr ? mutex->__data.__kind : 0) {}
  [[nodiscard]] bool is_valid() const { return (bits_ & 0xC) == 0; }
  [[nodiscard]] bool is_destroyed() const { return bits_ == -1; }
  [[nodiscard]] bool is_recursive() const { return (bits_ & 3) == PTHREAD_MUTEX_RECURSIVE; }
  [[nodiscard]] bool checks_errors() const { return (bits_ & 3) == PTHREAD_MUTEX_ERRORCHECK; }
  [[nodiscard]] bool is_robust() const { return (bits_ & 16) != 0; }
  /// Robust, or one that passes on priorities.
  [[nodiscard]] bool knows_owner() const { return (bits_ & 48) != 0; }

 private:
  int bits_;
};

struct RobustMutexes {
  std::vector<Mutex*> held;
};

struct SpinLock : Mutex {};

/// How long a call may wait. With no deadline, for as long as it takes.
struct Patience {
  std::optional<Instant> deadline{};
  int if_late = 0;
};

int lock(const volatile void* address, Mutex& mutex, Kind kind, Patience patience) {
  const Thing thing{address, "mutex"};
  const ThreadId self = execution.self->id;
  if (!kind.is_valid()) {
    check_access(address, 1, is_atomic);
    if (kind.is_destroyed()) fail_for_destroyed("mutex");
    return EINVAL;
  }
  if (mutex.cell.owner == self && kind.is_recursive()) return ++mutex.extra_locks, 0;
  if (mutex.cell.owner == self && kind.checks_errors() &&
      (patience.if_late != EBUSY || kind.knows_owner()))
    return EDEADLK;
  // Its making must be ordered before this call, and not only before the call's return.
  if (execution.options->has_newest_rules) check_access(address, 1, is_atomic);
  yield_if_overtaking(mutex, mutex.overtakings);
  const Waiting waiting("waits to lock @", thing, &mutex.cell);
  ++mutex.waiters;
  bool has_it = true;
  if (patience.deadline) {
    step_to_read(Op::update, mutex);
    ++mutex.timed_waiters;
    has_it = wait_until(mutex.sleepers, mutex.cell, *patience.deadline,
                        [&] { return !mutex.cell.owner; });
    mutex.timed_waiters -= std::min<std::size_t>(mutex.timed_waiters, 1);
    if (has_it) scheduler().set_owner(mutex.cell, self);
  } else {
    step_to_lock(mutex);
  }
  mutex.waiters -= std::min<std::size_t>(mutex.waiters, 1);
  if (has_it) acquire(mutex.released);
  check_access(address, 1, is_atomic);
  if (!has_it) {
    show("fail to lock @", thing, Effect::reads);
    return patience.if_late;
  }
  const bool overtakes = std::exchange(mutex.last_owner, self) == self && mutex.waiters > 0;
  mutex.overtakings = overtakes ? mutex.overtakings + 1 : 0;
  if (mutex.health == Mutex::Health::beyond_repair) {
    scheduler().set_owner(mutex.cell, std::nullopt);
    return ENOTRECOVERABLE;
  }
  if (kind.is_robust()) of_execution<RobustMutexes>().held.push_back(&mutex);
  note(Change::lock);
  show("lock @", thing, Effect::both);
  return mutex.health == Mutex::Health::owner_died ? EOWNERDEAD : 0;
}

void let_go(Mutex& mutex) {
  release(mutex.released);
  scheduler().unlock(mutex.cell);
  if (mutex.timed_waiters > 0) wake(mutex.sleepers, /*all=*/true);
}

int unlock(const volatile void* address, Mutex& mutex, Kind kind) {
  check_access(address, 1, is_atomic);
  if (kind.is_destroyed()) fail_for_destroyed("mutex");
  if (!kind.is_valid()) return EINVAL;
  if (mutex.cell.owner != execution.self->id) {
    if (kind.is_recursive() || kind.checks_errors() || kind.knows_owner()) return EPERM;
    fail_for_stray_unlock();
  }
  if (mutex.extra_locks > 0) {
    --mutex.extra_locks;
    return mutex.health == Mutex::Health::owner_died ? ENOTRECOVERABLE : 0;
  }
  if (kind.is_robust()) std::erase(of_execution<RobustMutexes>().held, &mutex);
  if (mutex.health == Mutex::Health::owner_died) mutex.health = Mutex::Health::beyond_repair;
  let_go(mutex);
  note(Change::unlock);
  return 0;
}

int step_to_unlock(const volatile void* address, Mutex& mutex, const pthread_mutex_t* with_kind) {
  step(Op::update, mutex);
  const int error = unlock(address, mutex, Kind(with_kind));
  if (error == 0 && !mutex.cell.owner) show("unlock @", {address, "mutex"}, Effect::writes);
  return error;
}

constexpr Patience only_tries{Instant::zero(), EBUSY};

}  // namespace

void Mutex::reset() {
  Object::reset();
  released.clear();
  extra_locks = condition_waiters = waiters = timed_waiters = overtakings = 0;
  last_owner = nobody;
  health = Health::sound;
}

Mutex& mutex_at(pthread_mutex_t* mutex) {
  auto& state = object_at<Mutex>(mutex);
  // Every way of making a mutex clears this field, which only the C library's own locking uses.
  if (std::exchange(mutex->__data.__elision, 1) == 0) {
    state.reset();
    // A library's constructor may have left it locked.
    if (mutex->__data.__lock == 1 && Kind(mutex).is_valid()) scheduler().set_owner(state.cell, 0);
  }
  return state;
}

int lock_mutex(pthread_mutex_t* mutex) { return lock(mutex, mutex_at(mutex), Kind(mutex), {}); }

int unlock_without_a_step(pthread_mutex_t* mutex) {
  return unlock(mutex, mutex_at(mutex), Kind(mutex));
}

void inherit_mutexes(const Thread& child) {
  const auto copy = [](const Mutex& from, Mutex& to) { to.extra_locks = from.extra_locks; };
  ObjectTable<Mutex>::of_this_run().inherit_locks(child, copy);
  ObjectTable<SpinLock>::of_this_run().inherit_locks(child, copy);
}

void abandon_robust_mutexes() {
  auto& held = of_execution<RobustMutexes>().held;
  const auto own =
      std::ranges::find(held, execution.self->id, [](Mutex* one) { return one->cell.owner; });
  if (own == held.end()) return;
  step_if_systematic(Op::update, (*own)->cell, kernel::Reach::everything);
  std::erase_if(held, [](Mutex* mutex) {
    if (mutex->cell.owner != execution.self->id) return false;
    mutex->health = Mutex::Health::owner_died;
    mutex->extra_locks = 0;
    let_go(*mutex);
    return true;
  });
}

void yield_if_overtaking(Object& lock, std::size_t& overtakings) {
  constexpr std::size_t most_overtakings = 256;
  if (overtakings < most_overtakings) return;
  overtakings = 0;
  step(Op::yield, lock);
}

void fail_for_destroyed(const char* kind) {
  fail(use_after_free,
       name_of(execution.self->id) + " uses a " + kind + " that has been destroyed");
}

void fail_for_stray_unlock() {
  fail(assertion, name_of(execution.self->id) + " unlocks a mutex that it does not hold");
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

extern "C" {

int pthread_mutex_init(pthread_mutex_t* mutex, const pthread_mutexattr_t* attributes) {
  LOCKSTEP_REPLACES(pthread_mutex_init, mutex, attributes);
  check_access(mutex, 1, is_write, __builtin_return_address(0));
  return LOCKSTEP_ORIGINAL(pthread_mutex_init)(mutex, attributes);
}
int pthread_mutex_destroy(pthread_mutex_t* mutex) {
  LOCKSTEP_REPLACES(pthread_mutex_destroy, mutex);
  check_access(mutex, 1, is_write, __builtin_return_address(0));
  Mutex& state = mutex_at(mutex);
  scheduler().touch(state.cell, /*writes=*/true);
  if (!Kind(mutex).is_robust() && (state.cell.owner || state.condition_waiters > 0)) return EBUSY;
  mutex->__data.__kind = -1;
  return 0;
}
int pthread_mutex_lock(pthread_mutex_t* mutex) {
  LOCKSTEP_REPLACES(pthread_mutex_lock, mutex);
  return lock_mutex(mutex);
}
int pthread_mutex_trylock(pthread_mutex_t* mutex) {
  LOCKSTEP_REPLACES(pthread_mutex_trylock, mutex);
  return lock(mutex, mutex_at(mutex), Kind(mutex), only_tries);
}
int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const timespec* time) {
  LOCKSTEP_REPLACES(pthread_mutex_clocklock, mutex, clock, time);
  if (!is_clock_for_waits(clock)) return EINVAL;
  // The time is looked at only if the call must wait.
  const Patience patience = has_valid_fraction(time) ? Patience{deadline_at(clock, time), ETIMEDOUT}
                                                     : Patience{Instant::zero(), EINVAL};
  return lock(mutex, mutex_at(mutex), Kind(mutex), patience);
}
int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) {
  return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}
int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  LOCKSTEP_REPLACES(pthread_mutex_unlock, mutex);
  return step_to_unlock(mutex, mutex_at(mutex), mutex);
}
int pthread_mutex_consistent(pthread_mutex_t* mutex) {
  LOCKSTEP_REPLACES(pthread_mutex_consistent, mutex);
  Mutex& state = mutex_at(mutex);
  if (state.health != Mutex::Health::owner_died || !state.cell.owner) return EINVAL;
  state.health = Mutex::Health::sound;
  return 0;
}

int pthread_spin_init(pthread_spinlock_t* spin, int is_shared) {
  LOCKSTEP_REPLACES(pthread_spin_init, spin, is_shared);
  begin_life<SpinLock>(spin);
  return 0;
}
int pthread_spin_destroy(pthread_spinlock_t* spin) {
  LOCKSTEP_REPLACES(pthread_spin_destroy, spin);
  check_access(spin, 1, is_write, __builtin_return_address(0));
  return 0;
}
int pthread_spin_lock(pthread_spinlock_t* spin) {
  LOCKSTEP_REPLACES(pthread_spin_lock, spin);
  return lock(spin, object_at<SpinLock>(spin), Kind(nullptr), {});
}
int pthread_spin_trylock(pthread_spinlock_t* spin) {
  LOCKSTEP_REPLACES(pthread_spin_trylock, spin);
  return lock(spin, object_at<SpinLock>(spin), Kind(nullptr), only_tries);
}
int pthread_spin_unlock(pthread_spinlock_t* spin) {
  LOCKSTEP_REPLACES(pthread_spin_unlock, spin);
  return step_to_unlock(spin, object_at<SpinLock>(spin), nullptr);
}
}
