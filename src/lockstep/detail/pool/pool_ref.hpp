#pragma once

#include <exception>
#include <memory>

#include "lockstep/thread_pool_executor.hpp"

namespace lockstep::detail {

template <Platform P, class Queue>
void give_to(void* erased, Task& task, const std::shared_ptr<Completion<P>>& future) {
  auto& pool = *static_cast<Executor<P, Queue>*>(erased);
  if (pool.threads->were_lost_in_fork()) throw UsedAfterFork();
  const typename Threads<P>::Inside inside(*pool.threads, Entry::notification);
  HandlerContext<P, Queue> context(pool);
  if (!context.admit(task).accepted) throw RejectedExecution(why_rejected(context));
  if (future) apply_remove_on_cancel(pool, future, context.handle());
}

/// A pool of any kind, for code that gives it tasks later. It does not keep the pool alive.
template <Platform P>
class PoolRef {
 public:
  template <class Queue>
  explicit PoolRef(const BasicThreadPoolExecutor<P, Queue>& pool)
      : pool_(PoolAccess::hold(pool)), calls_(&calls_for<Queue>) {}

  /// Call on the submitting thread.
  std::shared_ptr<Wrapped> wrap(Task& task) const {
    const auto pool = pool_.lock();
    return pool ? calls_->callbacks(pool.get()).wrapper.wrap(task) : nullptr;
  }

  /// Null if the pool took `task`, and otherwise why not. The rejection handler is not asked: it
  /// might run the task on this thread, or block a worker.
  std::exception_ptr give(Task& task, const std::shared_ptr<Completion<P>>& future = {}) const {
    return attempt([&] {
      const auto pool = pool_.lock();
      if (!pool) throw RejectedExecution("task rejected: the pool has been destroyed");
      calls_->give(pool.get(), task, future);
    });
  }

  void report(const std::exception_ptr& error) const {
    if (const auto pool = pool_.lock()) {
      calls_->callbacks(pool.get()).report(error);
    } else {
      print_error(error);
    }
  }

 private:
  struct Calls {
    using CallbacksOf = const Callbacks<P>&(void*);
    using Give = void(void*, Task&, const std::shared_ptr<Completion<P>>&);
    CallbacksOf* callbacks;
    Give* give;
  };

  template <class Queue>
  static const Callbacks<P>& callbacks_of(void* pool) {
    return static_cast<Executor<P, Queue>*>(pool)->callbacks;
  }

  template <class Queue>
  static constexpr Calls calls_for{callbacks_of<Queue>, give_to<P, Queue>};

  std::weak_ptr<void> pool_;
  const Calls* calls_;
};

}  // namespace lockstep::detail
