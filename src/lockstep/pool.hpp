// The pool and its futures, on real threads. lockstep.hpp adds the rest, and compiles more slowly.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <chrono>
#include <cstddef>

#include "lockstep/detail/platform/native_platform.hpp"
#include "lockstep/thread_pool_executor.hpp"

#ifdef LOCKSTEP_SEPARATE_COMPILATION
#include "lockstep/detail/calls/entry_points.hpp"
LOCKSTEP_ENTRY_POINTS(extern template)
#endif

namespace lockstep {

using ThreadPoolExecutor = BasicThreadPoolExecutor<detail::NativePlatform>;
template <class T>
using Future = BasicFuture<detail::NativePlatform, T>;

/// `size` workers and an unbounded queue.
inline ThreadPoolExecutor fixed_thread_pool(std::size_t size) {
  return ThreadPoolExecutor({.core_pool_size = size, .maximum_pool_size = size});
}

/// One worker, so tasks run one at a time and in order.
inline ThreadPoolExecutor single_thread_executor() { return fixed_thread_pool(1); }

/// No queue: a new worker whenever none is idle, which retires after a minute with no task.
inline ThreadPoolExecutor cached_thread_pool() {
  return ThreadPoolExecutor(
      {.core_pool_size = 0, .maximum_pool_size = max_workers, .queue_capacity = 0});
}

}  // namespace lockstep

#endif
