// `co_await future`, `co_await resume_on(pool)`, and coroutines that return a future.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <coroutine>
#include <exception>
#include <memory>
#include <stop_token>
#include <utility>

#include "lockstep/detail/platform/thread_mark.hpp"
#include "lockstep/detail/pool/pool_ref.hpp"

namespace lockstep {
namespace detail {

/// Marks a thread on which a listener is resuming a coroutine. If that coroutine then completes its
/// own future, it adds to the same `due`, so a chain of coroutines does not grow the stack.
template <Platform P>
class Resuming : ThreadMark {
 public:
  Resuming(std::coroutine_handle<> coroutine, Listeners& due)
      : ThreadMark{coroutine.address(), P::thread_slot()}, due_(due) {
    P::thread_slot() = static_cast<const ThreadMark*>(this);
  }
  Resuming(const Resuming&) = delete;
  Resuming& operator=(const Resuming&) = delete;
  ~Resuming() { P::thread_slot() = outer; }

  /// Null unless a listener resumed `coroutine`.
  static Listeners* due_for(std::coroutine_handle<> coroutine) {
    const auto* mark = static_cast<const ThreadMark*>(P::thread_slot());
    const bool is_ours = mark != nullptr && mark->subject == coroutine.address();
    return is_ours ? &static_cast<const Resuming*>(mark)->due_ : nullptr;
  }

 private:
  Listeners& due_;
};

template <Platform P, class T>
struct FutureAwaiter {
  std::shared_ptr<FutureState<P, T>> state;

  [[nodiscard]] bool await_ready() const { return state->is_done(); }

  [[nodiscard]] bool await_suspend(std::coroutine_handle<> coroutine) const {
    Listeners resume(1, {[coroutine](Listeners& due) {
                       const Resuming<P> mark(coroutine, due);
                       coroutine.resume();
                     }});
    // A copy, because another thread may resume the coroutine and destroy this during the call.
    return std::shared_ptr(state)->try_listen(resume);
  }

  T await_resume() const { return state->take(); }  // NOLINT(modernize-use-nodiscard): may be void
};

template <Platform P>
class PoolAwaiter {
 public:
  PoolAwaiter(PoolRef<P> pool, TaskOptions options) : pool_(std::move(pool)), options_(options) {}

  [[nodiscard]] bool await_ready() const { return false; }

  bool await_suspend(std::coroutine_handle<> coroutine) {
    Task task(Resumer(*this), options_);
    const PoolRef<P> pool = pool_;
    pool.wrap(task);
    suspended_ = coroutine;
    // If the pool takes the task, this awaiter may be gone before `give` returns.
    const std::exception_ptr refusal = pool.give(task);
    if (!refusal) return true;
    suspended_ = nullptr;
    error_ = refusal;
    return false;
  }

  void await_resume() const {
    if (error_) std::rethrow_exception(error_);
    if (was_dropped_) throw TaskCancelled();
  }

 private:
  class Resumer : HasFuture {
   public:
    explicit Resumer(PoolAwaiter& awaiter) : awaiter_(&awaiter) {}
    Resumer(Resumer&& other) noexcept : awaiter_(std::exchange(other.awaiter_, nullptr)) {}
    Resumer& operator=(Resumer&&) = delete;

    ~Resumer() {
      if (awaiter_ == nullptr || !awaiter_->suspended_) return;
      awaiter_->was_dropped_ = true;
      // [dropped-task-resumes] Nothing else would ever end the coroutine, or free its frame.
      (*this)();
    }

    void operator()() {
      if (awaiter_ != nullptr) std::exchange(awaiter_, nullptr)->suspended_.resume();
    }

    bool fail(const std::exception_ptr& error) {
      awaiter_->error_ = error;
      return true;
    }
    [[nodiscard]] bool has_failed() const { return false; }
    [[nodiscard]] bool is_cancelled() const { return false; }
    [[nodiscard]] std::stop_source stop_source() const { return {}; }

   private:
    PoolAwaiter* awaiter_;
  };

  PoolRef<P> pool_;
  TaskOptions options_;
  std::coroutine_handle<> suspended_;  ///< Null unless the pool has the task.
  std::exception_ptr error_;
  bool was_dropped_ = false;
};

/// The future of a coroutine. It is running from the start, so cancelling does not stop it.
template <Platform P, class T>
class CoroutineState final : public FutureState<P, T> {
 public:
  CoroutineState() : FutureState<P, T>(std::stop_source(std::nostopstate)) { this->claim(); }

  using FutureState<P, T>::value_;
  using Completion<P>::error_;
  using Completion<P>::publish;

 private:
  void release_callable() override {}
};

template <Platform P, class T>
class PromiseBase {
  /// Frees the frame first, so that whoever gets the result finds the parameters released.
  struct Finish : std::suspend_always {
    std::shared_ptr<CoroutineState<P, T>> state;

    void await_suspend(std::coroutine_handle<> coroutine) noexcept {
      const auto future = std::move(state);
      Listeners* const outer = Resuming<P>::due_for(coroutine);
      coroutine.destroy();
      complete_and_notify(
          [&](Listeners& due) { future->publish(outer != nullptr ? *outer : due); });
    }
  };

 public:
  BasicFuture<P, T> get_return_object() { return HandleAccess::future<P, T>(state_, {}); }
  std::suspend_never initial_suspend() noexcept { return {}; }
  Finish final_suspend() noexcept { return {{}, state_}; }
  void unhandled_exception() { state_->error_ = std::current_exception(); }

 protected:
  std::shared_ptr<CoroutineState<P, T>> state_ = std::make_shared<CoroutineState<P, T>>();
};

template <Platform P, class T>
struct Promise : PromiseBase<P, T> {
  Promise() = default;
  void return_value(T value) { this->state_->value_.emplace(std::move(value)); }
};

template <Platform P>
struct Promise<P, void> : PromiseBase<P, void> {
  Promise() = default;
  void return_void() { this->state_->value_.emplace(); }
};

}  // namespace detail

/// Gives what `get` would. The coroutine goes on on the thread that completes the future.
template <detail::Platform P, class T>
detail::FutureAwaiter<P, T> operator co_await(const BasicFuture<P, T>& future) {
  return {detail::HandleAccess::state(future)};
}

/// `co_await` it to go on as a task of `pool`. If the pool refuses, fails or drops that task, the
/// coroutine goes on on the thread that did so, and the `co_await` throws the cause.
template <detail::Platform P, class Queue>
[[nodiscard]] detail::PoolAwaiter<P> resume_on(const BasicThreadPoolExecutor<P, Queue>& pool,
                                               TaskOptions options = {}) {
  return {detail::PoolRef<P>(pool), options};
}

}  // namespace lockstep

/// A coroutine that returns a future starts at once, on its caller's thread.
template <lockstep::detail::Platform P, class T, class... Parameters>
struct std::coroutine_traits<lockstep::BasicFuture<P, T>, Parameters...> {
  using promise_type = lockstep::detail::Promise<P, T>;  // NOLINT(readability-identifier-naming)
};

#endif
