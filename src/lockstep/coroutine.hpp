// `co_await future`, `co_await resume_on(pool)`, and coroutines that return a future.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <coroutine>

#include "lockstep/detail/coroutine/awaiters.hpp"
#include "lockstep/thread_pool_executor.hpp"

namespace lockstep {

/// Gives what `get` would. The coroutine goes on on the pool or strand that it was running on.
template <detail::Platform P, class T>
detail::FutureAwaiter<P, T> operator co_await(const BasicFuture<P, T>& future) {
  return detail::FutureAwaiter<P, T>(detail::FutureAccess::record(future));
}

/// `co_await` it to go on as a task of `pool`, which may be a strand. If the pool refuses, fails or
/// drops that task, the coroutine goes on on the thread that did so, and the `co_await` throws the
/// cause.
template <class Pool>
[[nodiscard]] detail::PoolAwaiter<typename Pool::Platform> resume_on(const Pool& pool,
                                                                     TaskOptions options = {}) {
  return {detail::PoolAccess::target(pool), options};
}

/// `co_await` it, in a coroutine that returns a future, for the token that is set by cancelling
/// that future, and by `shutdown_now` of the pool that the coroutine is on.
[[nodiscard]] inline detail::StopTokenAwaiter this_stop_token() { return {}; }

}  // namespace lockstep

/// A coroutine that returns a future starts at once, on its caller's thread.
template <lockstep::detail::Platform P, class T, class... Parameters>
struct std::coroutine_traits<lockstep::BasicFuture<P, T>, Parameters...> {
  using promise_type =
      lockstep::detail::CoroutinePromise<P, T>;  // NOLINT(readability-identifier-naming)
};

#endif
