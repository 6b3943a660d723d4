#pragma once

#include <memory>

#include "lockstep/detail/pool/callbacks.hpp"
#include "lockstep/detail/pool/control_word.hpp"
#include "lockstep/detail/pool/limits.hpp"
#include "lockstep/detail/pool/threads.hpp"
#include "lockstep/detail/pool/waiting_workers.hpp"
#include "lockstep/task_handle.hpp"

namespace lockstep::detail {

/// The state of one pool that does not depend on the type of its queue.
template <Platform P>
struct PoolParts {
  /// Moves the functions out of `options`.
  explicit PoolParts(Options& options)
      : limits(Settings::from(options)),
        blocked_callers(/*any_may_wait=*/options.queue || options.queue_capacity),
        grows_first(options.grow_before_queueing),
        removes_on_cancel(options.remove_on_cancel),
        threads(std::make_shared<Threads<P>>(options.stack_size)),
        callbacks(options, tasks) {}

  ControlWord<P> control;
  Limits<P> limits;
  BlockedCallers<P> blocked_callers;
  const bool grows_first;
  const bool removes_on_cancel;
  const std::shared_ptr<Threads<P>> threads;
  WaitingWorkers<P> waiting_workers{control, *threads};
  TaskCounts<P> tasks;
  Callbacks<P> callbacks;
  const PoolId id = PoolId::next();
};

}  // namespace lockstep::detail
