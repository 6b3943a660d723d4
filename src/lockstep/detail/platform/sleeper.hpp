#pragma once

#include <memory>

#include "lockstep/detail/platform/deadline.hpp"
#include "lockstep/detail/platform/lock.hpp"

namespace lockstep::detail {

/// One thread's place to sleep, so that what it waits for needs no condition of its own. A wake-up
/// that comes before the sleep is kept.
template <Platform P>
class Sleeper {
 public:
  /// Allocates only if `deadline` has a stop token.
  explicit Sleeper(const Deadline<P>& deadline)
      : shared_(deadline.stop.stop_possible() ? std::make_shared<State>() : nullptr),
        on_stop_(deadline, shared_) {}

  void wake() {
    const Lock lock(state_.mutex);
    state_.is_woken.store(true);
    state_.changed.notify_all();
  }

  [[nodiscard]] bool is_woken() const { return state_.is_woken.load(); }

  /// False if `deadline` came first. After true, the waker no longer uses this object.
  bool sleep(const Deadline<P>& deadline, Where where = Where::current()) {
    const Lock lock(state_.mutex, where);
    for (bool in_time = true; !state_.is_woken.exchange(false);) {
      if (!in_time || deadline.is_stopped()) return false;
      in_time = lock.wait(state_.changed, deadline.at, where);
    }
    return true;
  }

 private:
  struct State {
    void wake_for_stop() {
      const Lock lock(mutex);
      // [stop-ends-waits] A task that waits for a queued task's future would otherwise never return
      // after `shutdown_now`, and the pool would never terminate.
      changed.notify_all();
    }

    Mutex<P> mutex;
    typename P::Condition changed;
    Atomic<P, bool> is_woken{false};
  };

  State own_;
  const std::shared_ptr<State> shared_;
  State& state_ = shared_ ? *shared_ : own_;
  const WakeOnStop<P> on_stop_;
};

}  // namespace lockstep::detail
