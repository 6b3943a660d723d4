// The part of a future that does not depend on its result's type: its phase, and who waits for it.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <stop_token>
#include <utility>

#include "lockstep/detail/platform/deadline.hpp"
#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/task/decorator.hpp"
#include "lockstep/errors.hpp"

namespace lockstep::detail {

struct Listener;
using Listeners = std::list<Listener>;

/// Called once, under no lock, when a future is done. A listener that completes another future adds
/// that future's listeners to `due`, and does not call them. So a long chain does not grow the
/// stack.
struct Listener {
  std::function<void(Listeners& due)> call;
  bool resumes_coroutine = false;
};

/// Calls `complete(due)`, and then every listener that has become due.
template <class Complete>
void complete_and_notify(const Complete& complete) {
  Listeners due;
  complete(due);
  for (Listeners coroutines; !due.empty() || !coroutines.empty();) {
    // [coroutines-go-last] A coroutine may run for long, or wait for a step that is not yet queued.
    if (!due.empty() && due.front().resumes_coroutine) {
      coroutines.splice(coroutines.end(), due, due.begin());
      continue;
    }
    Listeners& next = due.empty() ? coroutines : due;
    next.front().call(due);
    next.pop_front();
  }
}

template <Platform P>
class Completion {
 public:
  explicit Completion(std::stop_source stop) : stop_(std::move(stop)) { forks_.arm(); }
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  virtual ~Completion() = default;

  [[nodiscard]] bool is_done() const { return is_in(finished | cancelling | cancelled); }
  [[nodiscard]] bool is_cancelled() const { return is_in(cancelling | cancelled); }
  /// Requires `is_done`, and not `is_cancelled`.
  [[nodiscard]] const std::exception_ptr& error() const { return error_; }
  /// Requires `is_done`.
  void throw_if_failed() const {
    if (is_cancelled()) throw TaskCancelled();
    if (error_) std::rethrow_exception(error_);
  }
  [[nodiscard]] std::stop_source stop_source() const { return stop_; }

  /// What a wait is for. A cancelled future is `done` at once, and its task may have `ended` later.
  enum class Stage : std::uint8_t { done, ended };

  [[nodiscard]] bool has_reached(Stage stage) const {
    return stage == Stage::done ? is_done() : is_in(finished | cancelled);
  }

  bool wait(Stage stage, const Deadline<P>& deadline, Where where) {
    if (P::spin_until([&] { return has_reached(stage); })) return true;
    if (forks_.has_forked()) throw UsedAfterFork();
    const Lock lock(mutex_, where);
    // [announce-then-look] The worker notifies only if it sees this flag. If we looked first, it
    // could finish between our look and our store, and we would sleep on a future that is done.
    awaited_.store(true);
    while (!has_reached(stage)) {
      if (deadline.is_stopped()) return false;
      if (!lock.wait(changed_, deadline.at, where)) return has_reached(stage);
    }
    return true;
  }

  void wake_for_stop() {
    const Lock lock(mutex_);
    // [stop-ends-waits] A task that waits for a queued task's future would otherwise never return
    // after `shutdown_now`, and the pool would never terminate.
    changed_.notify_all();
  }

  /// Takes `listeners`, unless the future is already done.
  bool try_listen(Listeners& listeners) {
    const Lock lock(mutex_);
    // [listen-then-look] As in `wait`. A listener that came just too late would never be called.
    awaited_.store(true);
    if (is_done()) return false;
    listeners_.splice(listeners_.end(), listeners);
    return true;
  }

  /// If the future is done, `listener` is called at once.
  void listen(Listener listener) {
    complete_and_notify([&](Listeners& due) { listen(std::move(listener), due); });
  }

  /// If the future is done, `listener` is added to `due`.
  void listen(Listener listener, Listeners& due) {
    Listeners added;
    added.push_back(std::move(listener));
    if (!try_listen(added)) due.splice(due.end(), added);
  }

  /// Destroys a listener that `try_listen` took, unless the future is done and will call it.
  void stop_listening(Listeners::iterator listener) {
    if (is_done()) return;
    Listeners removed;
    const Lock lock(mutex_);
    if (!is_done()) removed.splice(removed.end(), listeners_, listener);
  }

  /// The future of a coroutine that is still under way takes `callables`.
  virtual void keep_until_ended(Callables& /*callables*/) {}

  /// Of the pool that completes this future, for a coroutine that has no decorator of its own.
  [[nodiscard]] Decorator decorator() {
    const Lock lock(mutex_);
    return decorator_;
  }

  /// The first one stays.
  void set_decorator(const Decorator& decorator) {
    if (!decorator) return;
    const Lock lock(mutex_);
    if (!decorator_) decorator_ = decorator;
  }

  bool cancel(bool request_stop) {
    bool was_pending = false;
    complete_and_notify([&](Listeners& due) { was_pending = cancel(request_stop, due); });
    return was_pending;
  }

  bool cancel(bool request_stop, Listeners& due) {
    Phase seen = pending;
    while (!phase_.compare_exchange_strong(seen, cancelling)) {
      if (seen == setting) wait(Stage::done, {}, {});
      if (seen != pending && seen != running) return false;
    }
    // The source is this task's own, so the request cannot reach the worker's next task.
    if (request_stop) ask_to_stop();
    // [cancel-leaves-running] A task that has begun is using its captures, and ends by itself.
    if (seen == pending) {
      release_callable();
      phase_.store(cancelled);
    }
    wake(due);
    return true;
  }

 protected:
  /// Whoever takes the future out of `pending` owns its callable, and has to end it.
  bool claim() { return move_on(pending, running); }
  /// Like `claim`, but no later `cancel` can win. If this is false, the future is done.
  bool claim_result() {
    if (move_on(pending, setting)) return true;
    wait(Stage::done, {}, {});
    return false;
  }
  /// Undoes `claim`. False if the future was cancelled in the meantime.
  bool unclaim() { return move_on(running, pending); }

  /// Requires `claim`. A future that was cancelled in the meantime stays so.
  void publish(Listeners& due) {
    if (!move_on(running, finished) && !move_on(setting, finished)) phase_.store(cancelled);
    wake(due);
  }

  void publish_cancelled(Listeners& due) {
    phase_.store(cancelled);
    wake(due);
  }

  virtual void release_callable() = 0;
  virtual void ask_to_stop() {
    if (stop_.stop_possible()) P::request_stop(stop_);
  }

  std::stop_source stop_;
  std::exception_ptr error_;

 private:
  /// One bit each. In `cancelling`, the callable is still running or being destroyed.
  enum Phase : std::uint8_t {
    pending = 1,
    running = 2,
    finished = 4,
    cancelling = 8,
    cancelled = 16,
    setting = 32
  };

  [[nodiscard]] bool is_in(int phases) const { return (phase_.load() & phases) != 0; }
  bool move_on(Phase from, Phase to) { return phase_.compare_exchange_strong(from, to); }

  void wake(Listeners& due) {
    if (!awaited_.load()) return;
    {
      // A waiter holds this lock from its last look until it sleeps, and so cannot miss the
      // notification.
      const Lock lock(mutex_);
      due.splice(due.end(), listeners_);
    }
    changed_.notify_all();
  }

  Atomic<P, Phase> phase_{pending};
  Atomic<P, bool> awaited_{false};
  Mutex<P> mutex_;
  typename P::Condition changed_;
  Listeners listeners_ LOCKSTEP_GUARDED_BY(mutex_);
  Decorator decorator_ LOCKSTEP_GUARDED_BY(mutex_);
  typename P::ForkDetector forks_;
};

}  // namespace lockstep::detail
