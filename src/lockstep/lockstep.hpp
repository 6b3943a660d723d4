// The whole library, on real threads.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <chrono>

#include "lockstep/any_pool.hpp"
#include "lockstep/compose.hpp"
#include "lockstep/coroutine.hpp"
#include "lockstep/parallel_for.hpp"
#include "lockstep/pool.hpp"
#include "lockstep/priority_queue.hpp"
#include "lockstep/promise.hpp"
#include "lockstep/scheduled_thread_pool_executor.hpp"
#include "lockstep/strand.hpp"
#include "lockstep/task_group.hpp"

namespace lockstep {

using ScheduledThreadPoolExecutor = BasicScheduledThreadPoolExecutor<detail::NativePlatform>;
using PriorityQueue = BasicPriorityQueue<detail::NativePlatform>;
using TaskGroup = BasicTaskGroup<detail::NativePlatform>;
template <class T>
using CompletionQueue = BasicCompletionQueue<detail::NativePlatform, T>;
using AnyPool = BasicAnyPool<detail::NativePlatform>;
using Strand = BasicStrand<detail::NativePlatform>;
template <class T>
using Promise = BasicPromise<detail::NativePlatform, T>;

/// A future that is already done, as is that of `failed_future`.
template <class T>
Future<std::decay_t<T>> ready_future(T&& value) {
  const Promise<std::decay_t<T>> promise;
  promise.set_value(std::forward<T>(value));
  return promise.future();
}

/// A template, so that a file which does not call it does not compile it.
template <class T = void>
Future<T> ready_future() {
  const Promise<T> promise;
  promise.set_value();
  return promise.future();
}

template <class T>
Future<T> failed_future(const std::exception_ptr& error) {
  const Promise<T> promise;
  promise.set_exception(error);
  return promise.future();
}

}  // namespace lockstep

#endif
