// Semaphores and barriers. Their counts are read from where the C library's `init` puts them, so
// one that a library's constructor made works too.
#include <pthread.h>
#include <semaphore.h>

#include <cerrno>
#include <climits>

#include "explore/execution/faults.hpp"
#include "explore/execution/steps.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/mutexes.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

struct Semaphore : Object {
  kernel::Cell sleepers;
  View released;
  void reset() {
    Object::reset();
    released.clear();
  }
};

int& permits_of(sem_t* semaphore) { return *reinterpret_cast<int*>(semaphore); }

int with_errno(int error) { return errno = error, -1; }

int take_permit(sem_t* address, Instant deadline, int if_late) {
  const Thing thing{address, "semaphore"};
  auto& semaphore = object_at<Semaphore>(address);
  if_late == EAGAIN ? void(step_to_read(Op::update, semaphore)) : step(Op::update, semaphore);
  check_access(address, 1, is_atomic);
  const Waiting waiting("waits for a permit from @", thing);
  if (if_late != EAGAIN) end_if_cancelled();
  while (permits_of(address) == 0) {
    if (deadline <= scheduler().now()) return with_errno(if_late);
    const Woken woken = happens(Fault::interruption)
                            ? Woken::by_signal
                            : block(semaphore.sleepers, {&semaphore.cell, Op::update}, deadline);
    end_if_cancelled();
    if (woken == Woken::by_signal ||
        (woken == Woken::by_restarting_signal && deadline != kernel::never))
      return with_errno(EINTR);
  }
  --permits_of(address);
  acquire(semaphore.released);
  note(Change::write);
  show("take a permit from @", thing, Effect::both);
  return 0;
}

struct Barrier : Object {
  kernel::Cell sleepers;
  /// One for odd phases and one for even, since a fast thread may arrive again before all leave.
  std::array<View, 2> arrivals;
  std::size_t arrived = 0;
  std::size_t inside = 0;
  std::size_t phase = 0;
  void reset() {
    Object::reset();
    for (View& view : arrivals) view.clear();
    arrived = inside = phase = 0;
  }
};

unsigned size_of(const pthread_barrier_t* barrier) {
  return reinterpret_cast<const unsigned*>(barrier)[2];
}

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

extern "C" {

int sem_init(sem_t* semaphore, int is_shared, unsigned permits) {
  LOCKSTEP_REPLACES(sem_init, semaphore, is_shared, permits);
  begin_life<Semaphore>(semaphore);
  return LOCKSTEP_ORIGINAL(sem_init)(semaphore, is_shared, permits);
}
int sem_destroy(sem_t* semaphore) {
  LOCKSTEP_REPLACES(sem_destroy, semaphore);
  check_access(semaphore, 1, is_write, __builtin_return_address(0));
  return 0;
}
int sem_post(sem_t* address) {
  LOCKSTEP_REPLACES(sem_post, address);
  auto& semaphore = object_at<Semaphore>(address);
  step(Op::update, semaphore);
  check_access(address, 1, is_atomic);
  if (permits_of(address) == SEM_VALUE_MAX) return with_errno(EOVERFLOW);
  ++permits_of(address);
  release(semaphore.released);
  wake(semaphore.sleepers, /*all=*/true);
  note(Change::notify);
  show("add a permit to @", {address, "semaphore"}, Effect::writes);
  return 0;
}
int sem_wait(sem_t* semaphore) {
  LOCKSTEP_REPLACES(sem_wait, semaphore);
  return take_permit(semaphore, lockstep::kernel::never, 0);
}
int sem_trywait(sem_t* semaphore) {
  LOCKSTEP_REPLACES(sem_trywait, semaphore);
  return take_permit(semaphore, Instant::zero(), EAGAIN);
}
int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
  LOCKSTEP_REPLACES(sem_clockwait, semaphore, clock, time);
  if (!has_valid_fraction(time) || !is_clock_for_waits(clock)) return with_errno(EINVAL);
  return take_permit(semaphore, deadline_at(clock, time), ETIMEDOUT);
}
int sem_timedwait(sem_t* semaphore, const timespec* time) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}
int sem_getvalue(sem_t* address, int* permits) {
  LOCKSTEP_REPLACES(sem_getvalue, address, permits);
  auto& semaphore = object_at<Semaphore>(address);
  step_to_read(Op::load, semaphore);
  check_access(address, 1, is_atomic);
  acquire(semaphore.released);
  *permits = permits_of(address);
  return 0;
}

int pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* attributes,
                         unsigned size) {
  LOCKSTEP_REPLACES(pthread_barrier_init, barrier, attributes, size);
  begin_life<Barrier>(barrier);
  return LOCKSTEP_ORIGINAL(pthread_barrier_init)(barrier, attributes, size);
}
int pthread_barrier_wait(pthread_barrier_t* address) {
  LOCKSTEP_REPLACES(pthread_barrier_wait, address);
  auto& barrier = object_at<Barrier>(address);
  step(Op::update, barrier);
  check_access(address, 1, is_atomic);
  const std::size_t phase = barrier.phase;
  release(barrier.arrivals[phase % 2]);
  note(Change::notify);
  show("arrive at @", {address, "barrier"}, Effect::both);
  const bool is_last = ++barrier.arrived == size_of(address);
  if (is_last) {
    barrier.arrived = 0;
    ++barrier.phase;
    wake(barrier.sleepers, /*all=*/true);
  }
  const Waiting waiting("waits at @", {address, "barrier"});
  ++barrier.inside;
  wait_until(barrier.sleepers, barrier.cell, lockstep::kernel::never,
             [&] { return barrier.phase != phase; });
  acquire(barrier.arrivals[phase % 2]);
  if (--barrier.inside == 0) wake(barrier.cell, /*all=*/true);
  return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}
/// As in the C library, it waits for every thread to leave.
int pthread_barrier_destroy(pthread_barrier_t* address) {
  LOCKSTEP_REPLACES(pthread_barrier_destroy, address);
  check_access(address, 1, is_write, __builtin_return_address(0));
  auto& barrier = object_at<Barrier>(address);
  const Waiting waiting("waits to destroy @, at which another thread waits", {address, "barrier"});
  step_if_systematic(Op::update, barrier.cell);
  wait_until(barrier.cell, barrier.cell, lockstep::kernel::never,
             [&] { return barrier.inside == 0; });
  return 0;
}
}
