// The platform's mutex, with attributes so that Clang's -Wthread-safety checks who holds it.
#pragma once

#include "lockstep/detail/platform/platform.hpp"

#ifdef __clang__
#define LOCKSTEP_LOCKING(attribute) __attribute__((attribute))
#else
#define LOCKSTEP_LOCKING(attribute)
#endif
#define LOCKSTEP_GUARDED_BY(mutex) LOCKSTEP_LOCKING(guarded_by(mutex))
#define LOCKSTEP_REQUIRES(mutex) LOCKSTEP_LOCKING(requires_capability(mutex))

namespace lockstep::detail {

template <Platform P, class Raw = P::Mutex>
struct LOCKSTEP_LOCKING(capability("mutex")) Mutex {
  Raw raw{};
  bool is_main_lock = false;  ///< The checker is told of each use of the main lock.
};

template <Platform P>
using ShortMutex = Mutex<P, typename P::ShortMutex>;

template <Platform P, class Raw>
class LOCKSTEP_LOCKING(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex<P, Raw>& mutex, Where where = Where::current())
      LOCKSTEP_LOCKING(acquire_capability(mutex))
      : mutex_(mutex) {
    mutex_.raw.lock(where);
    report(EventKind::lock_main, where);
  }
  Lock(Lock&&) = delete;
  ~Lock() LOCKSTEP_LOCKING(release_capability()) {
    report(EventKind::unlock_main, {});
    mutex_.raw.unlock();
  }

  /// False once `deadline` is past. The wait may also end for no reason.
  bool wait(typename P::Condition& condition, Instant deadline = never,
            Where where = Where::current()) const {
    return condition.wait_until(mutex_.raw, deadline, where);
  }

 private:
  void report(EventKind kind, Where where) const {
    if (mutex_.is_main_lock) P::observe({kind, where});
  }

  Mutex<P, Raw>& mutex_;
};

}  // namespace lockstep::detail
