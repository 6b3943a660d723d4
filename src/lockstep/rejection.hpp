// What happens to a task that the pool cannot take.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <exception>
#include <functional>
#include <utility>

#include "lockstep/errors.hpp"
#include "lockstep/task.hpp"
#include "lockstep/wait_limit.hpp"

namespace lockstep {

/// What a rejection handler may do with the pool. Valid until the handler returns.
class RejectionContext {
 public:
  RejectionContext() = default;
  RejectionContext(const RejectionContext&) = delete;
  RejectionContext& operator=(const RejectionContext&) = delete;
  virtual ~RejectionContext() = default;

  [[nodiscard]] virtual bool is_shutdown() const = 0;

  /// The safe way into the queue: tries again to admit `task`, with every guard of `execute`,
  /// and waits up to `patience` for room. False, with `task` intact, if time runs out, the pool
  /// is shut down or the thread factory gives nothing. If every worker is waiting like this, none
  /// will make room, so a worker's task is queued beyond the capacity.
  [[nodiscard]] virtual bool offer(Task& task, Timeout patience) = 0;

  /// The same, with a limit that may be a time point or hold a stop token.
  [[nodiscard]] virtual bool offer_until(Task& task, const WaitLimit& limit) = 0;

  /// Takes out the task that would run next, but none of a strand, a group or Asio. Empty if there
  /// is none, or once it has given as many as were queued when it was first called.
  virtual Task take_oldest() = 0;

  /// Tells the pool's error handler.
  virtual void report(const std::exception_ptr& error) = 0;
};

/// Runs on the thread that called `execute`, and owns the task. What it throws reaches the caller.
using RejectionHandler = std::function<void(Task task, RejectionContext& pool)>;

namespace detail {
inline const char* why_rejected(const RejectionContext& pool) {
  return pool.is_shutdown() ? "task rejected: the pool is shut down"
                            : "task rejected: no worker and no room in the queue";
}

inline std::exception_ptr shut_down_error() {
  return attempt([] { throw RejectedExecution("task rejected: the pool is shut down"); });
}

/// A handler that slows its caller down, and loses no task while the pool is running.
struct BackPressure {
  RejectionHandler handler;
  void operator()(Task&& task, RejectionContext& pool) const { handler(std::move(task), pool); }
};

inline bool is_back_pressure(const RejectionHandler& handler) {
  return handler.target<BackPressure>() != nullptr;
}
}  // namespace detail

namespace policy {

/// Throws `RejectedExecution`. The default.
inline RejectionHandler abort() {
  return
      [](Task&&, RejectionContext& pool) { throw RejectedExecution(detail::why_rejected(pool)); };
}

/// Runs the task on the calling thread. If the pool is shut down it drops the task, and tells its
/// future or else the error handler.
inline RejectionHandler caller_runs() {
  return detail::BackPressure{[](Task task, RejectionContext& pool) {
    if (!pool.is_shutdown()) return task();
    if (!detail::TaskAccess::fail(task, nullptr)) pool.report(detail::shut_down_error());
  }};
}

/// Drops the task.
inline RejectionHandler discard() {
  return [](Task, RejectionContext&) {};
}

/// Drops tasks from the head of the queue until this one fits. Drops this one instead if the
/// pool is shut down, or if there is nothing to drop, as with a hand-off queue.
inline RejectionHandler discard_oldest() {
  return [](Task task, RejectionContext& pool) {
    while (!pool.is_shutdown()) {
      const Task oldest = pool.take_oldest();
      if (pool.offer(task, Timeout::zero()) || !oldest) return;
    }
  };
}

/// Back-pressure: waits for room. Throws `RejectedExecution` at the limit or at shutdown.
inline RejectionHandler block(const WaitLimit& limit = {}) {
  return detail::BackPressure{[limit](Task&& task, RejectionContext& pool) {
    if (!pool.offer_until(task, limit)) throw RejectedExecution(detail::why_rejected(pool));
  }};
}

}  // namespace policy
}  // namespace lockstep

#endif
