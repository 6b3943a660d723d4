// What a future and its task share: one allocation that holds the callable and then its result.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "lockstep/detail/future/future_state.hpp"

namespace lockstep::detail {

/// Marks a callable of the library's own, whose `set_succeeded` is told whether its result reached
/// the future.
struct WantsOutcome {};

/// Only the thread that holds the job's task calls the functions here. Each that can complete the
/// future adds its listeners to `due`.
template <Platform P, class F>
class Job : public FutureState<P, ResultOf<F>> {
  using Callable = std::conditional_t<std::is_base_of_v<WantsOutcome, F>, F, Stored<F>>;

 public:
  template <class Source>
  Job(std::in_place_t /*tag*/, Source&& callable)
      : FutureState<P, ResultOf<F>>(TakesStopToken<F> ? std::stop_source()
                                                      : std::stop_source(std::nostopstate)),
        callable_(std::in_place, std::forward<Source>(callable)) {}

  void run(const std::stop_token& outside, Listeners& due) {
    if (!claim()) return;
    call_callable(outside);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it is claimed
    if constexpr (std::is_base_of_v<WantsOutcome, F>) callable_->set_succeeded(!this->error_);
    end(due);
  }

  /// For a periodic task. True if the job is pending again. An exception ends it, and goes to
  /// `report` before the future is done.
  template <class Report>
  bool run_and_repeat(const std::stop_token& outside, const Report& report, Listeners& due) {
    if (!claim()) return false;
    call_callable(outside);
    if (this->error_) {
      report(this->error_);
    } else if (this->unclaim()) {
      is_claimed_ = false;
      return true;
    }
    end(due);
    return false;
  }

  void fail(const std::exception_ptr& error, Listeners& due) {
    if (!claim()) return;
    this->error_ = error;
    end(due);
  }

  /// [dropped-task-cancels] A policy, `remove` or the caller of `shutdown_now` may destroy a task
  /// that has not run. Without this, a thread in `get` would wait for ever.
  void drop(Listeners& due) {
    // A task that called `pthread_exit` was claimed, and never finished.
    if (is_claimed_ ? !callable_ : !claim()) return;
    release_callable();
    this->publish_cancelled(due);
  }

  [[nodiscard]] bool has_failed() const { return this->error_ != nullptr; }

 private:
  bool claim() { return is_claimed_ = Completion<P>::claim(); }
  void release_callable() override { callable_.reset(); }

  void call_callable(const std::stop_token& outside) {
    this->error_ = attempt_unless_thread_ends([&] {
      // A worker passes our own token. Someone who runs a drained task may pass another.
      const std::stop_callback relay(outside, [this] { this->stop_.request_stop(); });
      auto& callable = *callable_;  // NOLINT(bugprone-unchecked-optional-access): it is claimed
      if constexpr (std::is_void_v<ResultOf<F>>) {
        call(callable, this->stop_.get_token());
        this->value_.emplace();
      } else {
        this->value_.emplace(call(callable, this->stop_.get_token()));
      }
    });
  }

  void end(Listeners& due) {
    release_callable();  // First, so that whoever gets the result finds the captures released.
    this->publish(due);
  }

  std::optional<Callable> callable_;
  bool is_claimed_ = false;
};

template <Platform P, class F>
std::shared_ptr<Job<P, std::decay_t<F>>> make_job(F&& callable) {
  if (is_null(callable)) throw std::invalid_argument("the task is empty");
  return std::make_shared<Job<P, std::decay_t<F>>>(std::in_place, std::forward<F>(callable));
}

/// The callable that goes through the pool on behalf of a `Job`.
template <Platform P, class F>
class JobRunner : HasFuture {
 public:
  explicit JobRunner(std::shared_ptr<Job<P, F>> job) : job_(std::move(job)) {}
  JobRunner(JobRunner&&) noexcept = default;
  JobRunner& operator=(JobRunner&&) = delete;
  ~JobRunner() {
    if (job_) complete_and_notify([this](Listeners& due) { job_->drop(due); });
  }

  void operator()(const std::stop_token& stop)
    requires TakesStopToken<F>
  {
    run(stop);
  }
  void operator()() { run({}); }

  bool fail(const std::exception_ptr& error) {
    complete_and_notify([&](Listeners& due) { job_->fail(error, due); });
    return true;
  }
  [[nodiscard]] bool has_failed() const { return job_ && job_->has_failed(); }
  [[nodiscard]] bool is_cancelled() const { return job_ && job_->is_cancelled(); }
  [[nodiscard]] std::stop_source stop_source() const { return job_->stop_source(); }

 protected:
  std::shared_ptr<Job<P, F>> job_;  ///< Null once a periodic task has moved on to its next run.

 private:
  void run(const std::stop_token& stop) {
    complete_and_notify([&](Listeners& due) { job_->run(stop, due); });
  }
};

}  // namespace lockstep::detail
