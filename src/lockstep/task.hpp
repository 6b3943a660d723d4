#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "lockstep/detail/task/kept_callable.hpp"
#include "lockstep/detail/task/task_storage.hpp"

namespace lockstep {

struct TaskOptions {
  std::int32_t priority = 0;  ///< Higher runs first, if the pool has a `PriorityQueue`.
  std::uint32_t tag = 0;      ///< Yours: names the task to hooks, handlers and queues.
};

/// A move-only callable that takes nothing or a `std::stop_token`. One of up to 48 bytes that
/// moves without throwing is held in place, with no allocation.
class Task {
 public:
  Task() noexcept = default;
  Task(std::nullptr_t) noexcept {}

  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, Task> && detail::Runnable<std::decay_t<F>>)
  Task(F&& callable, TaskOptions options = {}) : options_(options) {
    if (detail::is_null(callable)) return;
    using Storage = detail::TaskStorage<detail::Stored<std::decay_t<F>>>;
    Storage::create(bytes_.data(), std::forward<F>(callable));
    operations_ = &Storage::operations;
  }

  /// Never runs a destructor: the moved-from callable stays in `other` until `other` is reset.
  /// That is what lets a queue move tasks under its lock.
  Task(Task&& other) noexcept { take(other); }

  Task& operator=(Task&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }

  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task() { reset(); }

  /// Whether it has a callable. One that was moved from has none.
  explicit operator bool() const noexcept {
    return operations_ != nullptr && operations_->run != nullptr;
  }

  /// Runs the callable on this thread. Throws `std::bad_function_call` if there is none.
  void operator()(const std::stop_token& stop = {}) {
    if (!*this) throw std::bad_function_call();
    operations_->run(bytes_.data(), stop);
  }

  /// Destroys the callable. If it has a future and has not run, the future is cancelled.
  void reset() noexcept {
    const detail::TaskOperations* operations = std::exchange(operations_, nullptr);
    if (operations != nullptr && operations->destroy != nullptr) operations->destroy(bytes_.data());
  }

  /// As they were given. An empty task keeps them.
  [[nodiscard]] std::int32_t priority() const noexcept { return options_.priority; }
  [[nodiscard]] std::uint32_t tag() const noexcept { return options_.tag; }

  /// Whether it came from `submit` and its future has been cancelled.
  [[nodiscard]] bool is_cancelled() const noexcept {
    return *this && operations_->is_cancelled != nullptr &&
           operations_->is_cancelled(const_cast<std::byte*>(bytes_.data()));
  }

 private:
  friend struct detail::TaskAccess;

  void take(Task& other) noexcept {
    options_ = other.options_;
    if (!other) return;
    operations_ = other.operations_;
    if (operations_->move == nullptr) {
      bytes_ = other.bytes_;
    } else {
      operations_->move(bytes_.data(), other.bytes_.data());
    }
    other.operations_ = operations_->moved_from;
  }

  alignas(std::max_align_t) std::array<std::byte, detail::task_inline_size> bytes_{};
  const detail::TaskOperations* operations_ = nullptr;
  TaskOptions options_;
};

namespace detail {
struct TaskAccess {
  static bool takes_stop_token(const Task& task) {
    return task.operations_->stop_source != nullptr;
  }
  /// The source that the task's future cancels through, or else a new one.
  static std::stop_source stop_source(Task& task) {
    return task.operations_->stop_source(task.bytes_.data());
  }
  static bool leaves_moved_from(const Task& task) {
    return task.operations_->moved_from != nullptr;
  }
  /// Whether resetting this moved-from task would run the user's code.
  static bool holds_moved_from(const Task& task) { return task.operations_ != nullptr; }
  /// Whether it has run, and put an exception in its future.
  static bool has_failed(Task& task) {
    const auto ask = task.operations_->has_failed;
    return ask != nullptr && ask(task.bytes_.data());
  }
  /// The callable of a task that was made from an `F`.
  template <class F>
  static F& callable(Task& task) {
    auto& stored = TaskStorage<Stored<F>>::get(task.bytes_.data());
    if constexpr (ReturnsFuture<F>) {
      return stored.callable();
    } else {
      return stored;
    }
  }
  /// Gives `error` to the task's future, or cancels that if `error` is null. False if it has none.
  static bool fail(Task& task, const std::exception_ptr& error) {
    const auto tell = task.operations_->fail;
    return tell != nullptr && tell(task.bytes_.data(), error);
  }
  static bool is_stand_in(const Task& task) { return task.operations_->open != nullptr; }
  /// Replaces a stand-in by the task that it stands for, or by an empty one.
  static void open(Task& task) {
    while (task && is_stand_in(task)) {
      Task stand_in = std::move(task);
      // NOLINTNEXTLINE(bugprone-use-after-move): it is empty, to be filled
      stand_in.operations_->open(stand_in.bytes_.data(), task);
    }
  }
  static bool queue_another(Task& stand_in) {
    return stand_in.operations_->queue_another(stand_in.bytes_.data());
  }
  static TaskOptions options(const Task& task) { return task.options_; }
};

/// The base of a callable that runs `Derived::inner()`, and answers for that task.
template <class Derived>
struct Forwarding : OwnCallable {
  bool fail(const std::exception_ptr& error) { return TaskAccess::fail(task(), error); }
  bool has_failed() { return TaskAccess::has_failed(task()); }
  bool is_cancelled() { return task().is_cancelled(); }
  std::stop_source stop_source() { return TaskAccess::stop_source(task()); }

 private:
  friend Derived;
  Forwarding() = default;
  Task& task() { return static_cast<Derived*>(this)->inner(); }
};

/// Gives `F` a call with no stop token, so that a task which takes none does not pay for one.
template <class F>
struct WithoutToken : F {
  explicit WithoutToken(F&& callable) : F(std::move(callable)) {}
  void operator()() { F::operator()(std::stop_token()); }
};

/// A task of `callable`, which is one of the library's own and takes a stop token.
template <class F>
Task own_task(F callable, bool wants_token, TaskOptions options) {
  if (wants_token) return {std::move(callable), options};
  return {WithoutToken<F>(std::move(callable)), options};
}
}  // namespace detail

}  // namespace lockstep

#endif
