// Everything that the library asks of the machine. A port needs this page and nothing else.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <stop_token>
#include <string>
#include <utility>

#include "lockstep/detail/platform/event.hpp"
#include "lockstep/task.hpp"
#include "lockstep/timeout.hpp"

namespace lockstep::detail {

/// A reading of the platform's monotonic clock.
using Instant = std::chrono::nanoseconds;
inline constexpr Instant never = Instant::max();

template <class P>
concept Platform = requires(
    typename P::template Atomic<int> atomic, int expected, typename P::Mutex mutex,
    typename P::ShortMutex short_mutex, std::size_t (*count)(), typename P::Condition condition,
    typename P::Thread thread, typename P::ForkDetector forks, Task body, Task last,
    std::stop_source source, bool (*ready)(), Event event, Where where) {
  // Atomics, all sequentially consistent.
  { atomic.load() } -> std::same_as<int>;
  atomic.store(1);
  { atomic.exchange(1) } -> std::same_as<int>;
  { atomic.fetch_add(1) } -> std::same_as<int>;
  { atomic.fetch_sub(1) } -> std::same_as<int>;
  { atomic.compare_exchange_strong(expected, 1) } -> std::same_as<bool>;

  // The one exception, for what one thread writes at a time. A stronger order will do.
  atomic.store(1, std::memory_order_release);

  // A lock that is not reentrant.
  mutex.lock(where);
  mutex.unlock();
  // The same, but it is taken for every task and used with no condition. `Mutex` will do.
  short_mutex.lock(where);
  short_mutex.unlock();

  // Waiting releases the lock, may end for no reason, and is false once the deadline is past.
  { condition.wait_until(mutex, never, where) } -> std::same_as<bool>;
  condition.notify_all();

  // Starting a thread throws if it fails. A handle that is dropped lets its thread run on.
  // `last` runs after `body` and after the destructors of the thread's own variables.
  // The settings are a stack size, and whatever else a thread takes from the one that made them.
  thread = P::start_thread(std::string(), std::move(body), std::move(last),
                           typename P::ThreadSettings(0));
  thread.join();
  // One pointer for each thread, null at first.
  { P::thread_slot() } -> std::same_as<const void*&>;

  // Whether this process is a child that was forked after `arm`, and so lacks our threads.
  forks.arm();
  { forks.has_forked() } -> std::same_as<bool>;

  { P::now() } -> std::same_as<Instant>;
  // Asks `ready` at least once, and for a short while until it holds. Only speed depends on this.
  { P::spin_until(ready) } -> std::same_as<bool>;
  // The same, but up to a deadline.
  { P::spin_until(ready, never) } -> std::same_as<bool>;
  // May give up the processor briefly, in the hope that `count` rises fast meanwhile, and says
  // whether it did rise. Doing nothing will do.
  { P::nap_for_more(count) } -> std::same_as<bool>;
  // Sets a stop token and runs its callbacks.
  P::request_stop(source);
  { P::stop_requested(source.get_token()) } -> std::same_as<bool>;
  // Calls a function that may wait for another thread by some means other than those above.
  P::may_block(ready);
  // Called straight after the operation that the event describes.
  P::observe(event);

  // Tasks in one block of the tuned queue, and the empty blocks that it keeps. Checkers make
  // both tiny, so that short runs fill, reuse and free blocks.
  { P::block_size } -> std::convertible_to<std::size_t>;
  { P::spare_blocks } -> std::convertible_to<std::size_t>;
};

template <class P, class T>
using Atomic = typename P::template Atomic<T>;

template <Platform P>
Instant deadline_after(Timeout timeout) {
  return timeout.is_forever() ? never : P::now() + timeout.value();
}

template <Platform P>
bool is_past(Instant deadline) {
  return deadline != never && P::now() >= deadline;
}

/// Data written by different threads is kept this far apart.
inline constexpr std::size_t cache_line = 64;

}  // namespace lockstep::detail
