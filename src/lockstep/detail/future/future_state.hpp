// What a future and its task share: one allocation that holds the callable and then its result.
#pragma once

#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <variant>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/errors.hpp"

namespace lockstep::detail {

template <Platform P, class T>
class FutureState {
 public:
  explicit FutureState(std::stop_source stop) : stop_(std::move(stop)) { forks_.arm(); }

  [[nodiscard]] bool is_done() const {
    const Phase phase = phase_.load();
    return phase == Phase::finished || phase == Phase::cancelled;
  }
  [[nodiscard]] bool is_cancelled() const { return phase_.load() == Phase::cancelled; }

  [[nodiscard]] std::stop_source stop_source() const { return stop_; }

  bool wait(Instant deadline, Where where) {
    if (P::spin_until([this] { return is_done(); })) return true;
    if (forks_.has_forked()) throw UsedAfterFork();
    const Lock lock(mutex_, where);
    // [announce-then-look] The worker notifies only if it sees this flag. If we looked first, it
    // could finish between our look and our store, and we would sleep on a future that is done.
    awaited_.store(true);
    while (!is_done()) {
      if (!lock.wait(done_, deadline, where)) return is_done();
    }
    return true;
  }

  bool cancel(bool request_stop) {
    Phase seen = Phase::pending;
    if (!phase_.compare_exchange_strong(seen, Phase::cancelled)) {
      if (seen != Phase::running) return false;
      if (!phase_.compare_exchange_strong(seen, Phase::cancelled)) return false;
    }
    // The source is this task's own, so the request cannot reach the worker's next task.
    if (request_stop && stop_.stop_possible()) P::request_stop(stop_);
    wake_waiters();
    return true;
  }

  /// Requires `is_done`.
  T take_result() {
    if (is_cancelled()) throw TaskCancelled();
    if (error_) std::rethrow_exception(error_);
    if constexpr (!std::is_void_v<T>) {
      if (taken_.exchange(true))
        throw std::future_error(std::future_errc::future_already_retrieved);
      return std::move(*value_);  // NOLINT(bugprone-unchecked-optional-access): no error, so set
    }
  }

 protected:
  enum class Phase : std::uint8_t { pending, running, finished, cancelled };

  bool claim() { return move_on(Phase::pending, Phase::running); }

  /// Requires `claim`. Does nothing if the future was cancelled in the meantime.
  void publish() {
    if (move_on(Phase::running, Phase::finished)) wake_waiters();
  }

  std::stop_source stop_;
  std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>> value_;
  std::exception_ptr error_;

 private:
  bool move_on(Phase from, Phase to) { return phase_.compare_exchange_strong(from, to); }

  void wake_waiters() {
    if (!awaited_.load()) return;
    {
      // A waiter holds this from its last look until it sleeps, so it cannot miss the notification.
      const Lock lock(mutex_);
    }
    done_.notify_all();
  }

  Atomic<P, Phase> phase_{Phase::pending};
  Atomic<P, bool> awaited_{false};
  Atomic<P, bool> taken_{false};
  Mutex<P> mutex_;
  typename P::Condition done_;
  typename P::ForkDetector forks_;
};

/// Marks a callable whose `set_succeeded` is told whether its result reached the future.
struct WantsOutcome {};

template <Platform P, class F>
class Job : public FutureState<P, ResultOf<F>> {
 public:
  template <class Source>
  Job(std::in_place_t /*tag*/, Source&& callable)
      : FutureState<P, ResultOf<F>>(TakesStopToken<F> ? std::stop_source()
                                                      : std::stop_source(std::nostopstate)),
        callable_(std::in_place, std::forward<Source>(callable)) {}

  void run(const std::stop_token& outside) {
    if (!this->claim()) return;
    this->error_ = attempt_unless_thread_ends([&] {
      // A worker passes our own token. Someone who runs a drained task may pass another.
      const std::stop_callback relay(outside, [this] { this->stop_.request_stop(); });
      F& callable = *callable_;  // NOLINT(bugprone-unchecked-optional-access): claimed only once
      if constexpr (std::is_void_v<ResultOf<F>>) {
        call(callable, this->stop_.get_token());
      } else {
        this->value_.emplace(call(callable, this->stop_.get_token()));
      }
    });
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): as above
    if constexpr (std::is_base_of_v<WantsOutcome, F>) callable_->set_succeeded(!this->error_);
    callable_.reset();  // First, so that whoever gets the result finds the captures released.
    this->publish();
  }

  void fail(const std::exception_ptr& error) {
    if (!this->claim()) return;
    this->error_ = error;
    callable_.reset();
    this->publish();
  }

  /// [dropped-task-cancels] A policy, `remove` or the caller of `shutdown_now` may destroy a task
  /// that has not run. Without this, a thread in `get` would wait for ever.
  void drop() {
    if (!callable_) return;
    callable_.reset();
    this->cancel(/*request_stop=*/false);
  }

 private:
  std::optional<F> callable_;
};

/// The callable that goes through the pool on behalf of a `Job`.
template <Platform P, class F>
class JobRunner : HasFuture {
 public:
  explicit JobRunner(std::shared_ptr<Job<P, F>> job) : job_(std::move(job)) {}
  JobRunner(JobRunner&&) noexcept = default;
  JobRunner& operator=(JobRunner&&) = delete;
  ~JobRunner() {
    if (job_) job_->drop();
  }

  void operator()(const std::stop_token& stop)
    requires TakesStopToken<F>
  {
    job_->run(stop);
  }
  void operator()() { job_->run({}); }
  void fail(const std::exception_ptr& error) { job_->fail(error); }
  [[nodiscard]] bool is_cancelled() const { return job_->is_cancelled(); }
  [[nodiscard]] std::stop_source stop_source() const { return job_->stop_source(); }

 private:
  std::shared_ptr<Job<P, F>> job_;
};

}  // namespace lockstep::detail
