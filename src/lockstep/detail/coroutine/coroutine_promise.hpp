// How a coroutine that returns a future completes it.
#pragma once

#include <coroutine>
#include <cstddef>
#include <exception>
#include <stop_token>
#include <utility>

#include "lockstep/detail/coroutine/coroutine_record.hpp"
#include "lockstep/future.hpp"

namespace lockstep::detail {

/// Marks a thread on which we resume or destroy a coroutine. If the coroutine ends there, its
/// future is completed afterwards. So whoever gets the result finds the parameters released, and a
/// chain of coroutines does not grow the stack.
template <Platform P>
class InCoroutine : ScopedMark<P> {
 public:
  using ThreadMark::subject;

  static void resume(std::coroutine_handle<> coroutine, Due<P>& due) {
    const InCoroutine mark(coroutine, due);
    if_thread_ends([&] { coroutine.resume(); }, [&] { coroutine.destroy(); });
  }
  static void destroy(std::coroutine_handle<> coroutine, Due<P>& due) {
    const InCoroutine mark(coroutine, due);
    coroutine.destroy();
  }

  /// Null unless we are resuming or destroying `coroutine` on this thread.
  static const InCoroutine* of(std::coroutine_handle<> coroutine) {
    const auto* mark = static_cast<const ThreadMark*>(P::thread_slot());
    if (mark == nullptr || mark->kind != MarkKind::coroutine ||
        mark->subject != coroutine.address())
      return nullptr;
    return static_cast<const InCoroutine*>(mark);
  }

  InCoroutine(InCoroutine&&) = delete;
  ~InCoroutine() {
    if (ended != nullptr) ended->end(due);
  }

  Due<P>& due;  ///< Is notified when the coroutine has been suspended or has ended.
  mutable AnyCoroutine<P>* ended = nullptr;

 private:
  InCoroutine(std::coroutine_handle<> coroutine, Due<P>& its_due)
      : ScopedMark<P>(coroutine.address(), MarkKind::coroutine), due(its_due) {}
};

/// GCC 15.2 reads a coroutine's frame after `await_suspend` has destroyed it: its bug 121961.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 15
inline constexpr bool may_destroy_own_frame = false;
#else
inline constexpr bool may_destroy_own_frame = true;
#endif

/// Puts an `InCoroutine` round the destruction of the frame, if there is none yet.
template <Platform P>
struct FinalAwaiter : std::suspend_always {
  std::coroutine_handle<> coroutine;

  [[nodiscard]] bool await_ready() const noexcept {
    return !may_destroy_own_frame || InCoroutine<P>::of(coroutine) != nullptr;
  }
  void await_suspend(std::coroutine_handle<> ended) const noexcept {
    Due<P> due;
    InCoroutine<P>::destroy(ended, due);
  }
};

template <Platform P, class T>
struct Returns {
  void return_value(T value) { record->value_.emplace(std::move(value)); }
  CoroutineRecord<P, T>* record = new CoroutineRecord<P, T>;
};

template <Platform P>
struct Returns<P, void> {
  void return_void() { record->value_.emplace(); }
  CoroutineRecord<P, void>* record = new CoroutineRecord<P, void>;
};

template <Platform P, class T>
class CoroutinePromise : public Returns<P, T> {
 public:
  CoroutinePromise() { this->record->begin(coroutine().address()); }
  CoroutinePromise(CoroutinePromise&&) = delete;

  ~CoroutinePromise() {
    const void* const subject = this->record->leave_frame();
    if (const auto* mark = InCoroutine<P>::of(coroutine())) {
      mark->subject = subject;
      mark->ended = this->record;
    } else {
      Due<P> due;
      this->record->end(due);
    }
  }

  BasicFuture<P, T> get_return_object() { return FutureAccess::future<P, T>(this->record); }
  std::suspend_never initial_suspend() noexcept { return {}; }
  FinalAwaiter<P> final_suspend() noexcept { return {{}, coroutine()}; }
  void unhandled_exception() {
    this->record->error_ = attempt_unless_thread_ends([] { throw; });
  }

 private:
  std::coroutine_handle<> coroutine() {
    return std::coroutine_handle<CoroutinePromise>::from_promise(*this);
  }
};

class StopTokenAwaiter : public std::suspend_always {
 public:
  template <Platform P, class T>
  bool await_suspend(std::coroutine_handle<CoroutinePromise<P, T>> coroutine) {
    token_ = coroutine.promise().record->stop_token();
    return false;
  }
  std::stop_token await_resume() { return std::move(token_); }

 private:
  std::stop_token token_;
};

template <Platform P, class T>
AnyCoroutine<P>* record_of(std::coroutine_handle<CoroutinePromise<P, T>> coroutine) {
  return coroutine.promise().record;
}
inline std::nullptr_t record_of(std::coroutine_handle<> /*of_another_library*/) { return nullptr; }

}  // namespace lockstep::detail
