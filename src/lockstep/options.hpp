#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "lockstep/rejection.hpp"
#include "lockstep/task.hpp"
#include "lockstep/task_queue.hpp"
#include "lockstep/timeout.hpp"

namespace lockstep {

/// The most workers that a pool can count. Use it as `maximum_pool_size` for "no limit".
inline constexpr std::size_t max_workers = (std::size_t{1} << 29U) - 1;

/// One worker's thread. The pool starts the thread itself, so a factory cannot start it twice.
struct ThreadSetup {
  std::string name{};                ///< Linux shows 15 bytes; a number at the end is kept.
  std::function<void()> on_start{};  ///< On the new thread. If it throws, the start has failed.
  std::function<void()> on_exit{};   ///< On that thread, after its last task.
};

/// Asked once for each thread, numbered from 1. It may refuse, with `std::nullopt` or by throwing.
using ThreadFactory = std::function<std::optional<ThreadSetup>(std::uint64_t number)>;

/// Hears of what has no caller and no future to go to. It may be called from any thread.
using ErrorHandler = std::function<void(const std::exception_ptr& error)>;

/// Names threads `prefix-1`, `prefix-2` and so on.
inline ThreadFactory named_threads(std::string prefix) {
  return [prefix = std::move(prefix)](std::uint64_t number) {
    return ThreadSetup{.name = prefix + '-' + std::to_string(number)};
  };
}

struct Options {
  /// Workers kept even when idle. Default: the usable processors, but at most the maximum.
  std::optional<std::size_t> core_pool_size{};
  /// Default: the core size, but at least 1.
  std::optional<std::size_t> maximum_pool_size{};
  /// How long a worker above core waits for a task before it retires.
  Timeout keep_alive = std::chrono::seconds(60);
  /// Default: unbounded. 0 is a direct hand-off to an idle worker.
  std::optional<std::size_t> queue_capacity{};
  /// A queue of your own or a `PriorityQueue`, in place of `queue_capacity`.
  std::shared_ptr<TaskQueue> queue{};
  /// Default: `policy::abort()`.
  RejectionHandler rejection_handler{};
  bool allow_core_thread_timeout = false;
  /// Prefer an idle worker, then a new one up to the maximum, and only then the queue.
  bool grow_before_queueing = false;
  /// Default: `named_threads("lockstep")`.
  ThreadFactory thread_factory{};
  /// Default: one line on standard error.
  ErrorHandler error_handler{};
  std::function<void(const Task&)> before_execute{};
  /// `error` is what the task threw, or null. A task from `submit` keeps its own in its future.
  std::function<void(const Task&, const std::exception_ptr& error)> after_execute{};
  std::function<void()> terminated{};
  /// Cancelling a future takes its task out of the queue, and so frees its place.
  bool remove_on_cancel = false;
  /// Of each worker's stack, in bytes. 0 is the system's default. Only POSIX systems honour it.
  std::size_t stack_size = 0;
  /// Called on the submitting thread. The pool runs what it returns, which should call `task`.
  std::function<Task(Task task)> decorator{};
  /// Called just before a task runs, with how long it has been ready to.
  std::function<void(const Task&, std::chrono::nanoseconds waited)> on_queue_time{};
  /// How long an idle worker spins before it sleeps, so that a task starts sooner. That keeps a
  /// processor busy. By default it is up to 30 µs, and less where spinning has lately failed.
  Timeout idle_spin = Timeout::zero();
};

}  // namespace lockstep

#endif
