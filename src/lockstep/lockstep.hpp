// The whole library, on real threads.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <chrono>
#include <thread>  // Programs rely on getting it from here.

#include "lockstep/compose.hpp"
#include "lockstep/coroutine.hpp"
#include "lockstep/parallel_for.hpp"
#include "lockstep/pool.hpp"
#include "lockstep/priority_queue.hpp"
#include "lockstep/scheduled_thread_pool_executor.hpp"
#include "lockstep/task_group.hpp"

namespace lockstep {

using ScheduledThreadPoolExecutor = BasicScheduledThreadPoolExecutor<detail::NativePlatform>;
using PriorityQueue = BasicPriorityQueue<detail::NativePlatform>;
using TaskGroup = BasicTaskGroup<detail::NativePlatform>;
template <class T>
using CompletionQueue = BasicCompletionQueue<detail::NativePlatform, T>;

}  // namespace lockstep

#endif
