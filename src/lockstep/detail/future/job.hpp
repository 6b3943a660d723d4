// A record with a callable, and the task that takes a record through a pool.
#pragma once

#include <exception>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "lockstep/future.hpp"

namespace lockstep::detail {

/// `Base` is a `Result`, which may hide `produce` and `finish` to do something else with the value.
template <Platform P, class F, class Base = Result<P, ResultOf<F>>>
class Job : public Base {
 public:
  template <class Source, class... Arguments>
  explicit Job(std::in_place_t /*tag*/, Source&& callable, Arguments&&... for_base)
      : Base(std::forward<Arguments>(for_base)...),
        callable_(std::in_place, std::forward<Source>(callable)) {
    if constexpr (TakesStopToken<F>)
      this->stop_ = std::stop_source();  // Now, so that running cannot fail.
  }

  bool run(const std::stop_token& outside, Due<P>& due) override {
    const bool returned = call_callable(outside);
    this->finish(due);
    return returned;
  }

 protected:
  /// False if it threw.
  bool call_callable(const std::stop_token& outside) {
    const ScopedMark<P> mark(this->running_mark());
    auto& callable = *callable_;  // NOLINT(bugprone-unchecked-optional-access): it is claimed
    this->produce([&]() -> decltype(auto) {
      if constexpr (TakesStopToken<F>) {
        const std::stop_token token = this->stop_.get_token();
        // A worker passes our own token. Someone who runs a drained task may pass another.
        const auto pass_on = [this] { this->stop_.request_stop(); };
        const StopCallback<decltype(pass_on)> relay(outside == token ? std::stop_token() : outside,
                                                    pass_on);
        return static_cast<ResultOf<F>>(call(callable, token));
      } else {
        return call(callable, outside);
      }
    });
    return !this->error_;
  }

 private:
  void release_callable() override { callable_.reset(); }

  std::optional<Stored<F>> callable_;
};

template <Platform P>
class Runner : public OwnCallable {
 public:
  explicit Runner(Record<P>* record) : record_(record) {}
  Runner(Runner&&) noexcept = default;
  Runner& operator=(Runner&&) = delete;
  /// [dropped-task-cancels] A policy, `remove` or the caller of `shutdown_now` may destroy a task
  /// that has not run. Without this, a thread in `get` would wait for ever.
  ~Runner() {
    if (record_) fail(nullptr);
  }

  void operator()(const std::stop_token& stop) {
    if (!record_ || is_running_) return;
    Due<P> due(this);
    is_running_ = record_->claim();
    has_failed_ = is_running_ && !record_->run(stop, due);
    let_go();
  }

  bool fail(const std::exception_ptr& error) {
    if (!record_) return true;
    Due<P> due;
    // A task that called `pthread_exit` was claimed, and never finished.
    if (is_running_ || record_->claim()) record_->give_up(error, due);
    let_go();
    return true;
  }

  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] bool is_cancelled() const {
    return record_ ? record_->is_cancelled() : was_cancelled_;
  }
  [[nodiscard]] std::stop_source stop_source() const {
    return record_ ? record_->stop_source() : std::stop_source();
  }

 private:
  /// Before the listeners are notified, since this may run the value's destructor.
  void let_go() {
    was_cancelled_ = record_->is_cancelled();
    record_ = {};
  }

  Ref<Record<P>> record_;
  bool is_running_ = false;
  bool has_failed_ = false;
  bool was_cancelled_ = false;
};

/// Makes a job of `callable`, and calls `give(task, record)`, which gives the task's handle.
template <Platform P, class F, class Give>
BasicFuture<P, ResultOf<F>> submit_job(Target<P>* target, F&& callable, TaskOptions options,
                                       const Give& give) {
  if (is_null(callable)) throw std::invalid_argument("the task is empty");
  using Callable = std::decay_t<F>;
  Result<P, ResultOf<F>>* const job =
      new Job<P, Callable>(std::in_place, std::forward<F>(callable), target);
  auto future = FutureAccess::future(job);
  Task task = own_task(Runner<P>(job), TakesStopToken<Callable>, options);
  FutureAccess::set_handle(future, give(task, job));
  return future;
}

}  // namespace lockstep::detail
