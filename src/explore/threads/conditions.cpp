#include <pthread.h>

#include <algorithm>
#include <cerrno>

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/vain_rounds.hpp"
#include "explore/threads/mutexes.hpp"
#include "explore/threads/threads.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

/// All that it has is its sleepers, so nothing of a dead one can pass to the next.
struct Condition : Object {
  kernel::Cell sleepers;
  kernel::Cell destroyers;
  bool is_being_destroyed = false;
  void reset() {
    Object::reset();
    is_being_destroyed = false;
  }
};

/// The C library sets this bit of `__wrefs` too.
constexpr unsigned destroyed_condition = 4;

void check_use(const pthread_cond_t* address) {
  check_access(address, 1, is_atomic);
  if ((address->__data.__wrefs & destroyed_condition) != 0) fail_for_destroyed("condition");
}

int wait_on(pthread_cond_t* address, pthread_mutex_t* mutex, Instant deadline) {
  const Thing thing{address, "condition"};
  auto& condition = object_at<Condition>(address);
  Mutex& lock = mutex_at(mutex);
  step(Op::wait, condition, lock);
  end_if_cancelled();
  check_use(address);
  if (const int error = unlock_without_a_step(mutex)) return error;
  if (execution.story != nullptr)
    execution.story->last_write[mutex] = add_step(step_here("wait on @", thing));
  ++lock.condition_waiters;
  Woken woken{};
  {
    const Waiting waiting("waits for @ to be notified", thing);
    woken = block_or_wake_spuriously(condition.sleepers, {.guard = &condition.cell}, deadline);
  }
  if (woken == Woken::at_deadline) {
    show("time out");
  } else if (woken != Woken::normally || scheduler().woke_for_no_reason()) {
    show("wake for no reason");
  } else {
    show("wake", thing, Effect::reads);
  }
  if (condition.is_being_destroyed) wake(condition.destroyers, /*all=*/true);
  const int error = lock_mutex(mutex);
  lock.condition_waiters -= std::min<std::size_t>(lock.condition_waiters, 1);
  // A thread that was notified must not take that with it.
  if (this_thread().cancellation.ended_wait) end_if_cancelled();
  return error != 0 ? error : woken == Woken::at_deadline ? ETIMEDOUT : 0;
}

int notify(pthread_cond_t* address, bool all) {
  auto& condition = object_at<Condition>(address);
  step(Op::notify, condition);
  check_use(address);
  wake(condition.sleepers, all);
  note(Change::notify);
  show(all ? "notify all on @" : "notify one on @", {address, "condition"}, Effect::writes);
  return 0;
}

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

extern "C" {

/// As in the C library, it waits for any thread that has not been notified.
int pthread_cond_destroy(pthread_cond_t* address) {
  LOCKSTEP_REPLACES(pthread_cond_destroy, address);
  check_access(address, 1, is_write, __builtin_return_address(0));
  auto& condition = object_at<Condition>(address);
  scheduler().touch(condition.cell, /*writes=*/true);
  const auto is_unused = [&] {
    return std::ranges::none_of(scheduler().threads(), [&](const auto* thread) {
      return thread->status == lockstep::kernel::Status::waiting &&
             thread->cell == &condition.sleepers;
    });
  };
  const Waiting waiting("waits to destroy @, on which another thread waits",
                        {address, "condition"});
  condition.is_being_destroyed = true;
  wait_until(condition.destroyers, condition.cell, lockstep::kernel::never, is_unused);
  condition.is_being_destroyed = false;
  address->__data.__wrefs |= destroyed_condition;
  return 0;
}
int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  LOCKSTEP_REPLACES(pthread_cond_wait, condition, mutex);
  return wait_on(condition, mutex, lockstep::kernel::never);
}
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* time) {
  LOCKSTEP_REPLACES(pthread_cond_clockwait, condition, mutex, clock, time);
  if (!has_valid_fraction(time) || !is_clock_for_waits(clock)) return EINVAL;
  return wait_on(condition, mutex, deadline_at(clock, time));
}
int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* time) {
  // Where `pthread_cond_init` keeps the clock that its attributes name.
  const bool is_monotonic = (condition->__data.__wrefs & 2U) != 0;
  return pthread_cond_clockwait(condition, mutex, is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME,
                                time);
}
int pthread_cond_signal(pthread_cond_t* condition) {
  LOCKSTEP_REPLACES(pthread_cond_signal, condition);
  return notify(condition, /*all=*/false);
}
int pthread_cond_broadcast(pthread_cond_t* condition) {
  LOCKSTEP_REPLACES(pthread_cond_broadcast, condition);
  return notify(condition, /*all=*/true);
}
}
