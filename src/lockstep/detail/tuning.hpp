// The setters. Each changes the limits, then makes the workers notice.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>

#include "lockstep/detail/executor.hpp"

namespace lockstep::detail {

/// Starts up to `most` workers, for as long as there are queued tasks for them.
template <Platform P>
void staff_queue(Executor<P>& pool, std::size_t most, Bound bound) {
  for (std::size_t left = std::min(most, pool.queue.size()); left > 0; --left) {
    if (pool.add_idle_worker(bound).outcome != Added::started || pool.queue.empty()) return;
  }
}

template <Platform P>
void set_core(Executor<P>& pool, std::size_t core) {
  const Settings old = pool.limits.update([&](Settings& now) { now.sizes.core = core; });
  // Idle workers above the new size are in a wait with no timeout.
  if (pool.control.load().count > core) {
    pool.interrupt_idle_workers();
  } else if (core > old.sizes.core) {
    staff_queue(pool, core - old.sizes.core, Bound::core);
  }
}

template <Platform P>
void set_max(Executor<P>& pool, std::size_t max) {
  const Settings old = pool.limits.update([&](Settings& now) { now.sizes.max = max; });
  if (pool.control.load().count > max) {
    pool.interrupt_idle_workers();
  } else if (max > old.sizes.max) {
    if (pool.grows_first) staff_queue(pool, max - old.sizes.max, Bound::max);
    pool.queue.room().signal();
  }
}

template <Platform P>
void set_keep_alive(Executor<P>& pool, Timeout keep_alive) {
  const Settings old = pool.limits.update([&](Settings& now) { now.keep_alive = keep_alive; });
  if (keep_alive < old.keep_alive) pool.interrupt_idle_workers();
}

template <Platform P>
void allow_core_timeout(Executor<P>& pool, bool allow) {
  const Settings old = pool.limits.update([&](Settings& now) { now.sizes.core_times_out = allow; });
  if (allow && !old.sizes.core_times_out) pool.interrupt_idle_workers();
}

template <Platform P>
bool prestart(Executor<P>& pool) {
  const Start start = pool.add_idle_worker(Bound::core);
  if (start.thrown) std::rethrow_exception(start.thrown.get());
  return start.outcome == Added::started;
}

}  // namespace lockstep::detail
