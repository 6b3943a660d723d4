#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <future>
#include <type_traits>
#include <utility>

#include "lockstep/detail/future/result.hpp"
#include "lockstep/detail/sentence.hpp"
#include "lockstep/errors.hpp"
#include "lockstep/task_handle.hpp"
#include "lockstep/wait_limit.hpp"

namespace lockstep {

namespace detail {
struct FutureAccess;
template <Platform P, class T>
struct Continuations;
}  // namespace detail

/// The result of `submit`. Copies share one result, may be used from any thread, and may outlive
/// the pool. Destroying one neither waits nor cancels.
template <detail::Platform P, class T>
class BasicFuture {
  using Where = detail::Where;
  using Stage = detail::Stage;

 public:
  BasicFuture() = default;

  // NOLINTBEGIN(modernize-use-nodiscard): a caller may want only the effect

  /// Waits, then returns the result or throws the task's exception or `TaskCancelled`. A value is
  /// moved out, so a second `get` of it throws `std::future_error`.
  T get(Where where = Where::current()) const { return get(WaitLimit(), where); }

  /// The same, but throws `TimeoutError` or `WaitStopped` if `limit` ends the wait.
  T get(const WaitLimit& limit, Where where = Where::current()) const {
    wait_or_throw(limit, where);
    return static_cast<T>(record_->take());
  }

  /// Like `get`, but the value stays in place for every copy of the future, and for as long as one
  /// exists. After this, `get` gives a copy.
  const detail::OrMonostate<T>& read(const WaitLimit& limit = {},
                                     Where where = Where::current()) const {
    wait_or_throw(limit, where);
    return record()->read();
  }

  void wait(Where where = Where::current()) const { reach(Stage::done, {}, where); }

  /// Whether the future is done.
  [[nodiscard]] bool wait(const WaitLimit& limit, Where where = Where::current()) const {
    return reach(Stage::done, limit, where);
  }
  [[nodiscard]] bool wait_for(Timeout patience, Where where = Where::current()) const {
    return wait(patience, where);
  }

  /// Like `wait`, but also waits until cancelled work has returned and its captures are destroyed.
  /// With time to wait, it throws `std::logic_error` in the future's own task.
  bool await_end(const WaitLimit& limit = {}, Where where = Where::current()) const {
    return reach(Stage::ended, limit, where);
  }

  /// A future of `next(value)`, which is given to `pool` when this one has its value. If this one
  /// fails or is cancelled, or `pool` refuses, the new one has that cause. Needs compose.hpp.
  template <class Pool, class F>
  auto then(Pool& pool, F next, TaskOptions options = {}) const {
    return detail::Continuations<P, T>::then(*this, pool, std::move(next), options);
  }

  /// The same for a `next` that returns a future, with that future's result. Cancelling the new
  /// future cancels the continuation, or the future that the continuation gave.
  template <class Pool, class F>
  auto and_then(Pool& pool, F next, TaskOptions options = {}) const {
    return detail::Continuations<P, T>::and_then(*this, pool, std::move(next), options);
  }

  template <class F, detail::Sentence = detail::needs_pool>
  void then(F next) const = delete;

  /// A future of this one's value, or else of `handler(std::exception_ptr)`, run by `pool`.
  template <class Pool, class F>
  BasicFuture recover(Pool& pool, F handler, TaskOptions options = {}) const {
    return detail::Continuations<P, T>::recover(*this, pool, std::move(handler), options);
  }

  /// False if the future is already done. Otherwise it is done at once. A task that has not started
  /// never will, and this call destroys its callable. One that is running goes on, its result
  /// unused; `request_stop` sets its stop token.
  bool cancel(bool request_stop = true) const {
    detail::Due<P> due;
    return record()->cancel(request_stop ? detail::Stop::task : detail::Stop::nothing, due);
  }

  // NOLINTEND(modernize-use-nodiscard)

  /// Done is for ever, and includes cancelled. Only `valid` and `handle` allow an empty future.
  [[nodiscard]] bool is_done() const { return record()->is_done(); }
  [[nodiscard]] bool is_cancelled() const { return record()->is_cancelled(); }
  [[nodiscard]] bool valid() const noexcept { return static_cast<bool>(record_); }
  [[nodiscard]] TaskHandle handle() const noexcept { return handle_; }

 private:
  friend detail::FutureAccess;
  using Record = detail::Handle<detail::Result<P, T>>;

  BasicFuture(detail::Result<P, T>* record, TaskHandle handle) : record_(record), handle_(handle) {}

  [[nodiscard]] const Record& record() const {
    if (!record_) throw std::future_error(std::future_errc::no_state);
    return record_;
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): with no limit it is always true
  bool reach(Stage stage, const WaitLimit& limit, Where where) const {
    if (record()->has_reached(stage)) return true;
    return detail::allows_waiting(limit) &&
           record_->wait(stage, detail::Deadline<P>::of(limit), where);
  }

  void wait_or_throw(const WaitLimit& limit, Where where) const {
    if (!reach(Stage::done, limit, where))
      detail::Deadline<P>{.stop = limit.stop_token()}.throw_why();
  }

  Record record_;
  TaskHandle handle_;
};

namespace detail {
struct FutureAccess {
  template <Platform P, class T>
  static BasicFuture<P, T> future(Result<P, T>* record, TaskHandle handle = {}) {
    return {record, handle};
  }
  template <Platform P, class T>
  static void set_handle(BasicFuture<P, T>& future, TaskHandle handle) {
    future.handle_ = handle;
  }

  /// Throws `std::future_error` if there is none.
  template <Platform P, class T>
  static Result<P, T>& record(const BasicFuture<P, T>& future) {
    return *future.record();
  }
  template <Platform P, class T>
  static Handle<Result<P, T>> take_record(BasicFuture<P, T> future) {
    (void)future.record();
    return std::move(future.record_);
  }
};

template <Platform P, class T>
struct FutureCalls<BasicFuture<P, T>> {
  static void keep_until_ended(const BasicFuture<P, T>& future, KeptCalls& calls) {
    if (future.valid()) FutureAccess::record(future).keep_until_ended(calls);
  }
  /// For the result of a task that has no future to put it in.
  static void discard(const BasicFuture<P, T>& future) {
    if (future.valid()) FutureAccess::record(future).report_error_to(Within<P>::pool());
  }
};
}  // namespace detail

}  // namespace lockstep

#endif
