#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <map>

#include "calls.hpp"

namespace calls {
namespace {

/// With enough of its state to tell which calls are defined and end.
struct {
  pthread_mutex_t real = PTHREAD_MUTEX_INITIALIZER;
  int type = PTHREAD_MUTEX_NORMAL;
  bool is_robust = false;
  bool is_lost = false;  ///< Its owner died, and the next did not make it consistent.
  bool is_inconsistent = false;
  int owner = 0;
  int locks = 0;

  long locked(int result, int thread) {
    if (result == EOWNERDEAD) is_inconsistent = true;
    if (result == 0 || result == EOWNERDEAD) owner = thread, ++locks;
    return result;
  }
  [[nodiscard]] bool checks_owner() const { return type != PTHREAD_MUTEX_NORMAL || is_robust; }
} mutex;

pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
std::map<int, int> shared_holds;
sem_t semaphore;
const int semaphore_made = sem_init(&semaphore, 0, 0);
pthread_barrier_t barrier;
pthread_spinlock_t spin;
const int spin_made = pthread_spin_init(&spin, 0);
int spin_owner = 0;
unsigned word = 0;

long held_shared(int result, const Choices& choose) {
  if (result == 0) ++shared_holds[choose.thread];
  return result;
}

long make_mutex(Choices& choose) {
  if (mutex.owner != 0) return skipped;
  mutex = {};
  mutex.type =
      choose.of<int>({PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK});
  mutex.is_robust = choose.below(2) == 0;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, mutex.type);
  pthread_mutexattr_setrobust(&attributes,
                              mutex.is_robust ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
  return pthread_mutex_init(&mutex.real, &attributes);
}

long unlock(Choices& choose) {
  if (mutex.owner != choose.thread && !mutex.checks_owner()) return skipped;
  const int result = pthread_mutex_unlock(&mutex.real);
  if (mutex.owner == choose.thread && --mutex.locks == 0) {
    mutex.owner = 0;
    mutex.is_lost = mutex.is_inconsistent;
  }
  return result;
}

long wait_on_condition(Choices& choose) {
  if (mutex.is_inconsistent || (mutex.owner != choose.thread && !mutex.checks_owner()))
    return skipped;
  const timespec time = choose.time();
  const clockid_t clock = choose.clock();
  int result = 0;
  while (result == 0) result = pthread_cond_clockwait(&condition, &mutex.real, clock, &time);
  return result;
}

long use_futex(Choices& choose) {
  const timespec time = choose.time();
  const int command = choose.of({FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAKE, FUTEX_WAKE_BITSET});
  const int flags = choose.of({0, FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME});
  char* at = reinterpret_cast<char*>(&word) + choose.of({0, 0, 0, 1});
  const std::size_t value = choose.below(2);
  return checked(syscall(SYS_futex, at, command | flags, value, &time, nullptr, choose.below(3)));
}

}  // namespace

void note_end_of(int thread) {
  if (mutex.owner == thread && mutex.is_robust) mutex.owner = mutex.locks = 0;
}

std::vector<Call> lock_calls() {
  return {{"mutex_init", make_mutex},
          {"mutex_lock",
           [](Choices& choose) {
             const bool ends = mutex.owner == 0 ||
                               (mutex.owner == choose.thread && mutex.type != PTHREAD_MUTEX_NORMAL);
             return ends ? mutex.locked(pthread_mutex_lock(&mutex.real), choose.thread) : skipped;
           }},
          // On a mutex that cannot be recovered, glibc's gives an error and leaves it locked.
          {"mutex_trylock",
           [](Choices& choose) {
             return mutex.is_lost ? skipped
                                  : mutex.locked(pthread_mutex_trylock(&mutex.real), choose.thread);
           }},
          {"mutex_clocklock",
           [](Choices& choose) {
             const timespec time = choose.time();
             return mutex.locked(pthread_mutex_clocklock(&mutex.real, choose.clock(), &time),
                                 choose.thread);
           }},
          {"mutex_unlock", unlock},
          {"mutex_unlock", unlock},
          {"mutex_consistent",
           [](Choices& choose) {
             if (mutex.is_inconsistent && mutex.owner != choose.thread) return skipped;
             const int result = pthread_mutex_consistent(&mutex.real);
             if (result == 0) mutex.is_inconsistent = false;
             return long{result};
           }},
          {"mutex_destroy",
           [](Choices& choose) {
             if ((mutex.is_robust && mutex.owner != 0) || choose.below(3) != 0) return skipped;
             const int result = pthread_mutex_destroy(&mutex.real);
             if (result == 0) make_mutex(choose);  // Any other use of it would be a finding.
             return long{result};
           }},
          {"cond_clockwait", wait_on_condition},
          {"rwlock_trylock",
           [](Choices& choose) {
             return held_shared(
                 choose.of({pthread_rwlock_tryrdlock, pthread_rwlock_trywrlock})(&shared), choose);
           }},
          {"rwlock_clocklock",
           [](Choices& choose) {
             const timespec time = choose.time();
             const auto lock = choose.of({pthread_rwlock_clockrdlock, pthread_rwlock_clockwrlock});
             return held_shared(lock(&shared, choose.clock(), &time), choose);
           }},
          {"rwlock_unlock",
           [](Choices& choose) {
             int& holds = shared_holds[choose.thread];
             return holds == 0 ? skipped : (--holds, pthread_rwlock_unlock(&shared));
           }},
          {"sem_init",
           [](Choices& choose) {
             return checked(
                 sem_init(&semaphore, 0, choose.of<unsigned>({0, 1, SEM_VALUE_MAX, UINT_MAX})));
           }},
          {"sem_post", [](Choices&) { return checked(sem_post(&semaphore)); }},
          {"sem_trywait", [](Choices&) { return checked(sem_trywait(&semaphore)); }},
          {"sem_clockwait",
           [](Choices& choose) {
             const timespec time = choose.time();
             return checked(sem_clockwait(&semaphore, choose.clock(), &time));
           }},
          {"sem_getvalue",
           [](Choices&) {
             int value = 0;
             return sem_getvalue(&semaphore, &value), long{value};
           }},
          {"barrier",
           [](Choices& choose) -> long {
             if (const int error =
                     pthread_barrier_init(&barrier, nullptr, choose.of({0U, 1U, UINT_MAX})))
               return error;
             const int result = pthread_barrier_wait(&barrier);
             return result + (10 * pthread_barrier_destroy(&barrier));
           }},
          {"spin",
           [](Choices& choose) -> long {
             if (spin_owner == choose.thread) return spin_owner = 0, pthread_spin_unlock(&spin);
             const int result = pthread_spin_trylock(&spin);
             if (result == 0) spin_owner = choose.thread;
             return result;
           }},
          {"futex", use_futex}};
}

}  // namespace calls
