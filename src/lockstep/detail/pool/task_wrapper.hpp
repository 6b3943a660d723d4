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

/// A task as it was given to the pool. The decorator gets a stand-in that calls it, so the task
/// keeps its future, stop token, priority and tag, whatever the decorator makes.
struct Wrapped {
  Task task;
  Instant ready_at;  ///< When it could first have run.
  std::stop_token stop{};
};

/// The callable that goes through the pool on behalf of a `Wrapped`.
template <bool TakesToken>
struct WrappedRunner : HasFuture {
  WrappedRunner(std::shared_ptr<Wrapped> inside, Task outside)
      : wrapped(std::move(inside)), decorated(std::move(outside)) {}

  void operator()(const std::stop_token& stop)
    requires TakesToken
  {
    wrapped->stop = stop;
    decorated(stop);
  }
  void operator()() { decorated(); }

  [[nodiscard]] bool fail(const std::exception_ptr& error) const {
    return TaskAccess::fail(wrapped->task, error);
  }
  [[nodiscard]] bool has_failed() const { return TaskAccess::has_failed(wrapped->task); }
  [[nodiscard]] bool is_cancelled() const { return wrapped->task.is_cancelled(); }
  [[nodiscard]] std::stop_source stop_source() const {
    return TaskAccess::stop_source(wrapped->task);
  }

  std::shared_ptr<Wrapped> wrapped;
  Task decorated;
};

template <Platform P>
class TaskWrapper {
  using OnQueueTime = decltype(Options::on_queue_time);

 public:
  explicit TaskWrapper(Options& options) : decorator_(std::move(options.decorator)) {
    if (options.on_queue_time)
      on_queue_time_ = std::make_shared<OnQueueTime>(std::move(options.on_queue_time));
  }

  /// Replaces `task`, and returns what it was. Null if the pool wraps nothing.
  std::shared_ptr<Wrapped> wrap(Task& task) const {
    return decorator_ || on_queue_time_ ? replace(task) : nullptr;
  }

 private:
  std::shared_ptr<Wrapped> replace(Task& task) const {
    const TaskOptions options{task.priority(), task.tag()};
    auto wrapped = std::make_shared<Wrapped>(Wrapped{std::move(task), P::now()});
    const auto stand_in = [wrapped, report = on_queue_time_] {
      if (report) (*report)(wrapped->task, std::max(P::now() - wrapped->ready_at, Instant::zero()));
      wrapped->task(wrapped->stop);
    };
    Task decorated(stand_in, options);
    if (decorator_) decorated = decorator_(std::move(decorated));
    if (!decorated) throw std::invalid_argument("the decorator gave an empty task");
    task = TaskAccess::takes_stop_token(wrapped->task)
               ? Task(WrappedRunner<true>(wrapped, std::move(decorated)), options)
               : Task(WrappedRunner<false>(wrapped, std::move(decorated)), options);
    return wrapped;
  }

  const decltype(Options::decorator) decorator_;
  /// Shared, because a task from `shutdown_now` may be run after the pool is gone.
  std::shared_ptr<const OnQueueTime> on_queue_time_;
};

}  // namespace lockstep::detail
