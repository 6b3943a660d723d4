// The setters. Each changes the limits, then makes the workers notice.
#pragma once

#include <algorithm>
#include <exception>
#include <optional>

#include "lockstep/detail/pool/pool_core.hpp"

namespace lockstep::detail {

/// Starts up to `most` workers, for as long as there are queued tasks for them.
template <Platform P, class Queue>
void add_workers_for_queue(PoolCore<P, Queue>& pool, Size most, Bound bound) {
  for (Size left = std::min<Size>(most, pool.queue.size()); left > 0; --left) {
    P::observe({EventKind::worker_wanted});
    if (pool.executor.add_idle_worker(bound).outcome != Added::started || pool.queue.empty())
      return;
  }
}

template <Platform P, class Queue>
void core_changed(PoolCore<P, Queue>& pool, Size old, Size core) {
  // Idle workers that are now above core began their wait with no timeout, and must begin again.
  if (pool.control.load().count > core) {
    pool.executor.interrupt_idle_workers();
  } else if (core > old) {
    add_workers_for_queue(pool, core - old, Bound::core);
  }
}

template <Platform P, class Queue>
void max_changed(PoolCore<P, Queue>& pool, Size old, Size max) {
  if (pool.control.load().count > max) {
    pool.executor.interrupt_idle_workers();
  } else if (max > old) {
    if (pool.grows_first) add_workers_for_queue(pool, max - old, Bound::max);
    pool.wake_blocked_caller();
  }
}

template <Platform P, class Queue>
void set_sizes(PoolCore<P, Queue>& pool, std::optional<Size> core, std::optional<Size> max) {
  const Sizes old = pool.limits.set_sizes(core, max);
  if (core) core_changed(pool, old.core, *core);
  if (max) max_changed(pool, old.max, *max);
}

template <Platform P, class Queue>
void set_keep_alive(PoolCore<P, Queue>& pool, Timeout keep_alive) {
  const Settings old = pool.limits.update([&](Settings& now) { now.keep_alive = keep_alive; });
  if (keep_alive < old.keep_alive) pool.executor.interrupt_idle_workers();
}

template <Platform P, class Queue>
void allow_core_timeout(PoolCore<P, Queue>& pool, bool allow) {
  const Settings old = pool.limits.update([&](Settings& now) { now.sizes.core_times_out = allow; });
  if (allow && !old.sizes.core_times_out) pool.executor.interrupt_idle_workers();
}

template <Platform P, class Queue>
bool prestart(PoolCore<P, Queue>& pool) {
  const typename Threads<P>::Inside inside(*pool.threads, PoolCall::prestart);
  const Start start = pool.executor.add_idle_worker(Bound::core);
  if (start.thrown) std::rethrow_exception(start.thrown.get());
  return start.outcome == Added::started;
}

}  // namespace lockstep::detail
