// What `co_await future` and `co_await resume_on(pool)` do.
#pragma once

#include <coroutine>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "lockstep/detail/coroutine/coroutine_promise.hpp"

namespace lockstep::detail {

/// Why a coroutine goes to a target.
enum class Route : std::uint8_t {
  hop,    ///< It asked to.
  home,   ///< It was running there.
  guest,  ///< It was running on none, and may as well go on anywhere.
};

/// Once notified, resumes a coroutine as a task of a target, or else on this thread.
template <Platform P>
class Resumption final : public Listener<P> {
 public:
  /// `target` may be null for a guest. The decorator is called now, in the coroutine's context.
  Resumption(std::coroutine_handle<> coroutine, AnyCoroutine<P>* its_record, Ref<Target<P>> target,
             Route route, TaskOptions options)
      : record(its_record), coroutine_(coroutine), target_(std::move(target)), route_(route) {
    if (!target_) return;
    task_ = Task(Resumer(*this), options);
    // [resumption-is-decorated] The thread that completes the future is in another task's context.
    wrapped_ = target_->wrap(task_);
    if (record != nullptr) record->moves_to(target_->pool);
  }

  AnyCoroutine<P>* const record;  ///< Null for a coroutine of another library.

  void notify(Due<P>& due) override {
    if (goes_on_here_) return go_on_here(due);
    if (!target_) leave_strand();
    if (target_ && give(due)) return;
    goes_on_here_ = true;
    due.add_last(*this);
  }

  /// For `await_resume`.
  void throw_if_failed() const {
    if (record != nullptr) record->after_await();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  class Resumer : public OwnCallable {
   public:
    explicit Resumer(Resumption& resumption) : resumption_(&resumption) {}
    Resumer(Resumer&& other) noexcept : resumption_(std::exchange(other.resumption_, nullptr)) {}
    Resumer& operator=(Resumer&&) = delete;
    ~Resumer() {
      if (resumption_ == nullptr || !resumption_->is_given_) return;
      resumption_->error_ = or_cancelled(resumption_->error_);
      Due<P> due;
      resumption_->goes_on_here_ = true;
      // [dropped-task-resumes] Nothing else would ever end the coroutine, or free its frame.
      due.add_last(*resumption_);
    }

    void operator()() {
      if (resumption_ == nullptr) return;
      Due<P> due(this);
      std::exchange(resumption_, nullptr)->resume(due);
    }

    bool fail(const std::exception_ptr& error) {
      if (resumption_ != nullptr) resumption_->error_ = error;
      return true;
    }

   private:
    Resumption* resumption_;
  };

  /// A guest must not hold up the strand whose task completed its future.
  void leave_strand() {
    const auto* strand = Within<P>::find(
        [](const Within<P>& mark) { return mark.target != nullptr && mark.target->is_serial; });
    if (strand == nullptr) return;
    target_ = &strand->target->pool;
    task_ = Resumer(*this);
  }

  /// If this is true, the coroutine may have ended, and this object with it.
  bool give(Due<P>& due) {
    Task task = std::move(task_);
    const bool is_wrapped = wrapped_ != nullptr;
    if (is_wrapped) std::exchange(wrapped_, nullptr)->ready_at = P::now();
    is_given_ = true;
    const UnderWay kind = route_ == Route::hop ? UnderWay::continuation
                          : target_->is_pool() ? UnderWay::unbounded
                                               : UnderWay::accepted;
    auto refusal = target_->give(task, kind, due.ending_callable()).refusal;
    if (!refusal) return true;
    is_given_ = false;
    if (is_wrapped && route_ != Route::hop) task_ = std::move(task);
    // After `shutdown`, the worker that completed the future is still the coroutine's own pool.
    const bool is_home = route_ == Route::home && Within<P>::pool() == target_.get() &&
                         target_->run_state() == RunState::shutdown;
    if (route_ == Route::guest || is_home) return false;
    if (route_ == Route::home) target_->count_rejected();
    error_ = std::move(refusal);
    return false;
  }

  /// Through the decorated task, if there still is one.
  void go_on_here(Due<P>& due) {
    if (!task_) return resume(due);
    Task task = std::move(task_);
    is_given_ = true;
    const Ref<Target<P>> target = target_;
    if (const auto error = attempt([&] { task(); })) target->report(error);
  }

  void resume(Due<P>& due) {
    // A guest does not stay on a scheduled pool, where it would hold up timers again and again.
    std::optional<Within<P>> on_no_pool;
    if (goes_on_here_ || (route_ == Route::guest && target_->holds_timers))
      on_no_pool.emplace(nullptr);
    InCoroutine<P>::resume(coroutine_, due);
  }

  const std::coroutine_handle<> coroutine_;
  Ref<Target<P>> target_;
  std::exception_ptr error_;
  const Route route_;
  bool is_given_ = false;
  bool goes_on_here_ = false;
  std::shared_ptr<Wrapped> wrapped_;
  Task task_;
};

/// An awaiter may be moved until it is awaited, which a `Resumption` may not.
template <Platform P>
struct OptionalResumption : std::optional<Resumption<P>> {
  OptionalResumption() = default;
  OptionalResumption(const OptionalResumption& /*not_yet_awaited*/) : OptionalResumption() {}
  OptionalResumption& operator=(const OptionalResumption&) = delete;
  ~OptionalResumption() = default;
};

template <Platform P, class T>
class FutureAwaiter : public std::suspend_always {
 public:
  explicit FutureAwaiter(Result<P, T>& source) : source_(&source) {}
  FutureAwaiter(const FutureAwaiter&) = default;
  FutureAwaiter& operator=(const FutureAwaiter&) = delete;
  /// Another library may destroy a coroutine of its own that is suspended here.
  ~FutureAwaiter() {
    if (resumption_ && record_ == nullptr) source_->stop_listening(*resumption_, Stage::done);
  }

  template <class AnyPromise>
  [[nodiscard]] bool await_suspend(std::coroutine_handle<AnyPromise> coroutine) const {
    record_ = record_of(coroutine);
    resumption_.reset();
    if (source_->is_done()) return false;
    const Within<P>* mark = Within<P>::innermost();
    // The thread that completes the future may be a timer's, or a strand's.
    const bool has_home = mark != nullptr && mark->target != nullptr;
    Resumption<P>& resumption =
        resumption_.emplace(coroutine, record_, has_home ? mark->target : source_->pool(),
                            has_home ? Route::home : Route::guest, TaskOptions());
    if (record_ == nullptr) return source_->listen(resumption, Stage::done);
    Due<P> due;
    record_->await(*source_, resumption, due);
    return true;
  }

  T await_resume() const {  // NOLINT(modernize-use-nodiscard): may be void
    if (resumption_) {
      resumption_->throw_if_failed();
    } else if (record_ != nullptr) {
      record_->after_await();
    }
    return static_cast<T>(source_->take());
  }

 private:
  const Handle<Result<P, T>> source_;
  // Mutable, so that a `const` awaiter can be awaited.
  mutable AnyCoroutine<P>* record_ = nullptr;
  mutable OptionalResumption<P> resumption_;
};

template <Platform P>
class PoolAwaiter : public std::suspend_always {
 public:
  PoolAwaiter(Target<P>* target, TaskOptions options) : target_(target), options_(options) {}

  template <class AnyPromise>
  void await_suspend(std::coroutine_handle<AnyPromise> coroutine) {
    Resumption<P>& resumption =
        resumption_.emplace(coroutine, record_of(coroutine), target_, Route::hop, options_);
    // If we resumed the coroutine, the hop waits until it has returned to us, and so is our last
    // act.
    const InCoroutine<P>* mark = InCoroutine<P>::of(coroutine);
    Due<P> own;
    (mark != nullptr ? mark->due : own).add(resumption);
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it was suspended
  void await_resume() const { resumption_->throw_if_failed(); }

 private:
  Ref<Target<P>> target_;
  TaskOptions options_;
  OptionalResumption<P> resumption_;
};

}  // namespace lockstep::detail
