#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "lockstep/detail/task/exceptions.hpp"

namespace lockstep {

/// The pool did not accept a task. The task will never run.
class RejectedExecution : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A task will never run, because the pool has no worker and could not start one.
class ThreadStartError : public RejectedExecution {
 public:
  ThreadStartError(detail::SharedException cause, std::uint32_t tag)
      : RejectedExecution("no thread could start: " + (cause ? detail::describe(cause.get())
                                                             : "the thread factory gave nothing")),
        cause_(std::move(cause)),
        tag_(tag) {}

  /// What the factory or the system threw. Null if the factory gave nothing.
  [[nodiscard]] std::exception_ptr cause() const noexcept { return cause_.get(); }
  /// The `TaskOptions::tag` of the task.
  [[nodiscard]] std::uint32_t tag() const noexcept { return tag_; }

 private:
  detail::SharedException cause_;
  std::uint32_t tag_;
};

/// The pool's threads were started before a `fork`, and this is the child, which has none of them.
class UsedAfterFork : public RejectedExecution {
 public:
  UsedAfterFork()
      : RejectedExecution(
            "the pool's threads were started before a fork and do not exist in this child "
            "process: make a new pool here") {}
};

/// A future has no result: it was cancelled, or its task was destroyed without running.
class TaskCancelled : public std::runtime_error {
 public:
  TaskCancelled() : std::runtime_error("the task was cancelled, or dropped before it ran") {}
};

/// A wait for a result was ended by its stop token. The task itself goes on.
class WaitStopped : public std::runtime_error {
 public:
  WaitStopped() : std::runtime_error("the wait for a task was asked to stop") {}
};

/// A timed `get` or `invoke_any` ran out of time.
class TimeoutError : public std::runtime_error {
 public:
  TimeoutError() : std::runtime_error("the wait for a task timed out") {}
};

namespace detail {
/// `error` or, if that is null, what stands for a cancellation where there is no future to cancel.
inline std::exception_ptr or_cancelled(const std::exception_ptr& error) {
  return error ? error : make_error<TaskCancelled>();
}
}  // namespace detail

}  // namespace lockstep

#endif
