// The user's code that the pool calls, other than tasks. None of it is called under a lock.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <utility>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/pool/task_counts.hpp"
#include "lockstep/detail/pool/task_wrapper.hpp"
#include "lockstep/errors.hpp"
#include "lockstep/options.hpp"

namespace lockstep::detail {

/// A function that can be replaced while other threads are inside the old one.
template <Platform P, class Function>
class Replaceable {
 public:
  explicit Replaceable(Function function)
      : current_(std::make_shared<Function>(std::move(function))) {}

  [[nodiscard]] std::shared_ptr<Function> get() const {
    const Lock lock(mutex_);
    return current_;
  }

  void set(Function function) {
    auto next = std::make_shared<Function>(std::move(function));
    const Lock lock(mutex_);
    current_.swap(next);
  }

 private:
  mutable Mutex<P> mutex_;
  std::shared_ptr<Function> current_ LOCKSTEP_GUARDED_BY(mutex_);
};

template <Platform P>
class Callbacks {
 public:
  Callbacks(Options& options, TaskCounts<P>& tasks)
      : wrapper(options),
        thread_factory(options.thread_factory ? std::move(options.thread_factory)
                                              : named_threads("lockstep")),
        rejection_handler(options.rejection_handler ? std::move(options.rejection_handler)
                                                    : policy::abort()),
        before_execute_(std::move(options.before_execute)),
        after_execute_(std::move(options.after_execute)),
        terminated_(std::move(options.terminated)),
        error_handler_(options.error_handler ? std::move(options.error_handler) : print_error),
        tasks_(tasks) {}

  const TaskWrapper<P> wrapper;
  Replaceable<P, ThreadFactory> thread_factory;
  Replaceable<P, RejectionHandler> rejection_handler;

  /// Calls `run` between the two hooks, and returns what any of the three threw.
  template <class Run>
  std::exception_ptr run_between_hooks(Task& task, const Run& run) const {
    if (before_execute_) {
      if (auto refusal = attempt_unless_thread_ends([&] { before_execute_(task); })) {
        TaskAccess::fail(task, refusal);
        return refusal;
      }
    }
    std::exception_ptr error = attempt_unless_thread_ends(run);
    if (after_execute_) {
      if (auto later = attempt_unless_thread_ends([&] { after_execute_(task, error); }))
        return later;
    }
    return error;
  }

  void report(const std::exception_ptr& error) const {
    if (const auto second = attempt_unless_thread_ends([&] { error_handler_(error); })) {
      print_error(second);
    }
  }

  /// For a caller with work left that a handler's `pthread_exit` would skip, stranding tasks.
  void report_or_abort(const std::exception_ptr& error) const noexcept { report(error); }

  /// For a hook with nobody to throw to.
  void call_and_report(const std::function<void()>& hook) const {
    if (!hook) return;
    if (const auto error = attempt_unless_thread_ends(hook)) report(error);
  }

  void call_terminated() const noexcept { call_and_report(terminated_); }

  /// Tells the task's future, or else the error handler, that the task will never run.
  void fail(Task& task, const std::exception_ptr& error) const noexcept {
    if (!TaskAccess::is_stand_in(task)) tasks_.failed.fetch_add(1);
    if (!TaskAccess::fail(task, error)) report(error);
  }

 private:
  const decltype(Options::before_execute) before_execute_;
  const decltype(Options::after_execute) after_execute_;
  const decltype(Options::terminated) terminated_;
  const ErrorHandler error_handler_;
  TaskCounts<P>& tasks_;
};

}  // namespace lockstep::detail
