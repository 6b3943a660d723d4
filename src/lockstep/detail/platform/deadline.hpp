// A `WaitLimit` whose wait has begun.
#pragma once

#include <memory>
#include <stop_token>

#include "lockstep/detail/platform/platform.hpp"
#include "lockstep/detail/platform/stop_callback.hpp"
#include "lockstep/errors.hpp"
#include "lockstep/wait_limit.hpp"

namespace lockstep::detail {

template <Platform P>
struct Deadline {
  Instant at = never;
  std::stop_token stop{};

  static Deadline of(const WaitLimit& limit) {
    return {deadline_after<P>(limit.time_left()), limit.stop_token()};
  }

  /// For a wait that begins now.
  [[nodiscard]] WaitLimit limit() const { return {at == never ? never : at - P::now(), stop}; }
  [[nodiscard]] bool is_stopped() const { return stop.stop_possible() && P::stop_requested(stop); }
  [[nodiscard]] bool has_come() const { return is_stopped() || is_past<P>(at); }

  [[noreturn]] void throw_why() const {
    if (is_stopped()) throw WaitStopped();
    throw TimeoutError();
  }
};

inline bool allows_waiting(const WaitLimit& limit) { return Timeout::zero() < limit.time_left(); }

/// Calls `wake_for_stop` on the thing that a thread waits for, if a stop is requested in this
/// scope. Declare it before the wait's lock: that call takes the lock, and may come at once.
template <Platform P>
class WakeOnStop {
 public:
  template <class Awaited>
  WakeOnStop(const Deadline<P>& deadline, const std::shared_ptr<Awaited>& awaited) {
    if (!deadline.stop.stop_possible()) return;
    const auto wake = [](void* target) { static_cast<Awaited*>(target)->wake_for_stop(); };
    callback_ = std::make_unique<StopCallback<Wake>>(deadline.stop, Wake{awaited, wake});
  }
  WakeOnStop(WakeOnStop&&) = delete;
  ~WakeOnStop() {
    if (callback_) P::may_block([this] { callback_.reset(); });
  }

 private:
  struct Wake {
    using Function = void(void*);
    std::shared_ptr<void> target;
    Function* wake;

    /// Simulated threads share one real thread, so there `~stop_callback` does not wait for this
    /// call. The copy keeps the target alive until it returns.
    void operator()() const { wake(std::shared_ptr(target).get()); }
  };

  std::unique_ptr<StopCallback<Wake>> callback_;
};

}  // namespace lockstep::detail
