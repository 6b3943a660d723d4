// `Options::decorator` and `Options::on_queue_time`. A pool that has neither wraps nothing.
#pragma once

#include <algorithm>
#include <exception>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "lockstep/detail/platform/platform.hpp"
#include "lockstep/options.hpp"

namespace lockstep::detail {

/// A task as it was given to the pool. The decorator gets another that calls it, so the task
/// keeps its future, stop token, priority and tag, whatever the decorator makes.
struct Wrapped {
  Task task;
  Instant ready_at{};  ///< When it could first have run.
  std::stop_token stop{};
};

/// The callable that goes through the pool on behalf of a `Wrapped`.
struct WrappedRunner : Forwarding<WrappedRunner> {
  WrappedRunner(std::shared_ptr<Wrapped> inside, Task outside)
      : wrapped(std::move(inside)), decorated(std::move(outside)) {}

  void operator()(const std::stop_token& stop) {
    wrapped->stop = stop;
    if (const auto error = attempt_unless_thread_ends([&] { decorated(stop); })) {
      // If the task has not run, its future would otherwise say only that it was dropped.
      fail(error);
      std::rethrow_exception(error);
    }
  }
  [[nodiscard]] Task& inner() const { return wrapped->task; }

  std::shared_ptr<Wrapped> wrapped;
  Task decorated;
};

template <Platform P>
class TaskWrapper {
  using OnQueueTime = decltype(Options::on_queue_time);

 public:
  explicit TaskWrapper(Options& options)
      : decorator_(std::move(options.decorator)),
        on_queue_time_(options.on_queue_time
                           ? std::make_shared<OnQueueTime>(std::move(options.on_queue_time))
                           : nullptr) {}

  [[nodiscard]] bool wraps() const { return decorator_ || on_queue_time_; }

  /// Replaces `task`, and returns the original. Null if the pool wraps nothing. If this throws,
  /// `task` is intact.
  std::shared_ptr<Wrapped> wrap(Task& task) const {
    if (!wraps()) return nullptr;
    auto wrapped = std::make_shared<Wrapped>();
    *wrapped = {std::exchange(task, {}), P::now()};
    if (const auto error = attempt_unless_thread_ends([&] { task = make_runner(wrapped); })) {
      task = std::move(wrapped->task);
      std::rethrow_exception(error);
    }
    return wrapped;
  }

 private:
  [[nodiscard]] Task make_runner(const std::shared_ptr<Wrapped>& wrapped) const {
    const TaskOptions options = TaskAccess::options(wrapped->task);
    const auto call_task = [wrapped, report = on_queue_time_] {
      if (report) (*report)(wrapped->task, std::max(P::now() - wrapped->ready_at, Instant::zero()));
      wrapped->task(wrapped->stop);
    };
    Task decorated(call_task, options);
    if (decorator_) decorated = decorator_(std::move(decorated));
    if (!decorated) throw std::invalid_argument("the decorator gave an empty task");
    return own_task(WrappedRunner(wrapped, std::move(decorated)),
                    TaskAccess::takes_stop_token(wrapped->task), options);
  }

  const decltype(Options::decorator) decorator_;
  /// Shared, because a task from `shutdown_now` may be run after the pool is gone.
  const std::shared_ptr<const OnQueueTime> on_queue_time_;
};

}  // namespace lockstep::detail
