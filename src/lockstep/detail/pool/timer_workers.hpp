#pragma once

#include "lockstep/detail/pool/limits.hpp"
#include "lockstep/detail/pool/threads.hpp"
#include "lockstep/detail/pool/worker_set.hpp"

namespace lockstep::detail {

/// Starts a worker if timers are queued, every worker is busy and the pool is below its core size.
/// Call after a timer is added, and after a worker becomes busy or leaves. Other pools ignore it.
template <Platform P, class Executor>
void add_worker_for_timers(Executor& pool) {
  if constexpr (requires { pool.queue.holds_timers(); }) {
    if (!pool.queue.holds_timers()) return;
    const typename Threads<P>::Inside inside(*pool.threads, Entry::notification);
    if (pool.control.load().count >= pool.limits.of(Bound::core) || pool.queue.empty()) return;
    const WorkerCounts workers = pool.counts();
    // [timers-get-a-worker] The workers that were started for them may have timed out long since.
    if (workers.active == workers.size) pool.add_idle_worker(Bound::core);
  }
}

}  // namespace lockstep::detail
