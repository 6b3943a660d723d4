#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "lockstep/detail/calls/timers.hpp"
#include "lockstep/detail/future/time_limit.hpp"
#include "lockstep/detail/platform/clock_offset.hpp"
#include "lockstep/thread_pool_executor.hpp"

namespace lockstep {

/// What a task at a fixed rate does about runs whose time passed while it was late.
enum class MissedRuns : std::uint8_t { catch_up, skip };

/// The same executor, over a queue that holds each task until its time.
template <detail::Platform P, detail::WorkQueue<P> Queue = detail::DelayQueue<P>>
class BasicScheduledThreadPoolExecutor : public BasicThreadPoolExecutor<P, Queue> {
  using Repeat = detail::Repeat;

 public:
  explicit BasicScheduledThreadPoolExecutor(Options options = {})
      : BasicThreadPoolExecutor<P, Queue>(std::move(options)) {}
  BasicScheduledThreadPoolExecutor(const BasicScheduledThreadPoolExecutor&) = delete;
  BasicScheduledThreadPoolExecutor& operator=(const BasicScheduledThreadPoolExecutor&) = delete;

  /// Cancels periodic tasks, and others that are not yet due. Then it ends as any pool does.
  ~BasicScheduledThreadPoolExecutor() {
    auto& timers = detail::timers_of(*detail::PoolAccess::core(*this));
    timers.runs_delayed_after_shutdown.store(false);
    timers.runs_periodic_after_shutdown.store(false);
    shutdown();
  }

  /// It never starts early, and tasks with equal deadlines start in order.
  template <class F>
    requires detail::Runnable<std::decay_t<F>>
  BasicFuture<P, detail::ResultOf<F>> schedule(F&& callable, Timeout delay,
                                               TaskOptions options = {}) {
    return schedule_for(std::forward<F>(callable), [&] { return due_after(delay); }, options);
  }

  /// A clock other than the steady one is read now, and not again.
  template <class F, class Clock, class Duration>
    requires detail::Runnable<std::decay_t<F>>
  BasicFuture<P, detail::ResultOf<F>> schedule(F&& callable,
                                               std::chrono::time_point<Clock, Duration> time,
                                               TaskOptions options = {}) {
    return schedule_for(std::forward<F>(callable), [&] { return due_at(time); }, options);
  }

  template <class F, detail::Sentence = detail::not_a_task>
    requires(!detail::Runnable<std::decay_t<F>>)
  void schedule(F&& callable, Timeout delay, TaskOptions options = {}) = delete;
  template <class F, class Number, detail::Sentence = detail::not_a_duration>
    requires std::is_arithmetic_v<Number>
  void schedule(F&& callable, Number delay, TaskOptions options = {}) = delete;

  /// A future that ends as `work` does, unless `limit` passes first. Then it has `TimeoutError`,
  /// and `work` is cancelled, with all the work behind it that nothing else waits for. Cancelling
  /// the new future does the same, and so does losing the timer. If this pool refuses the timer,
  /// the new future has the cause, and `work` is left alone.
  template <class T>
  BasicFuture<P, T> with_timeout(const BasicFuture<P, T>& work, Timeout limit) {
    const auto pool = detail::PoolAccess::hold(*this);
    auto* const record =
        new detail::TimeLimit<P, T>(pool->target.get(), detail::FutureAccess::record(work));
    auto future = detail::FutureAccess::future(record);
    record->start([&](Task& task) {
      const auto refuse = [](const auto& /*context*/) {
        std::rethrow_exception(detail::shut_down_error());
      };
      return detail::HandleAccess::ticket(
          detail::schedule<P>(*pool, task, {due_after(limit)}, refuse));
    });
    return future;
  }

  /// Runs are due at `initial`, `initial + period` and so on, until one throws or the future is
  /// cancelled. `TaskOptions` go in the task: `Task(f, {.tag = 7})`.
  BasicFuture<P, void> schedule_at_fixed_rate(Task task, Timeout initial, Timeout period,
                                              MissedRuns missed = MissedRuns::catch_up) {
    return repeat(std::move(task), initial, period,
                  missed == MissedRuns::skip ? Repeat::fixed_rate_skipping : Repeat::fixed_rate);
  }

  /// The same, with each run due `period` after the last one ended.
  BasicFuture<P, void> schedule_with_fixed_delay(Task task, Timeout initial, Timeout period) {
    return repeat(std::move(task), initial, period, Repeat::fixed_delay);
  }

  /// Also cancels the timers that the two settings below do not keep.
  void shutdown() {
    const auto pool = detail::PoolAccess::core(*this);
    if (pool->threads->were_lost_in_fork()) return;
    BasicThreadPoolExecutor<P, Queue>::shutdown();
    detail::drop_timers_after_shutdown(*pool);
  }

  /// By default true.
  void set_run_delayed_after_shutdown(bool run) {
    set(&detail::DelayQueue<P>::runs_delayed_after_shutdown, run);
  }
  /// By default false.
  void set_run_periodic_after_shutdown(bool run) {
    set(&detail::DelayQueue<P>::runs_periodic_after_shutdown, run);
  }

 private:
  static detail::Instant due_after(Timeout delay) {
    return detail::deadline_after<P>(std::max(delay, Timeout::zero()));
  }

  /// Equal times are equal deadlines, and so run in order.
  template <class Clock, class Duration>
  static detail::Instant due_at(std::chrono::time_point<Clock, Duration> time) {
    if constexpr (requires { requires std::same_as<Clock, typename P::Clock>; }) {
      return Timeout(time.time_since_epoch()).value();
    } else if constexpr (requires { typename P::Clock; }) {
      using Wide = std::chrono::duration<long double, std::nano>;
      return Timeout(Wide(time.time_since_epoch()) + detail::clock_offset<P, Clock>()).value();
    } else {
      return due_after(WaitLimit(time).time_left());
    }
  }

  template <class F, class Due>
  BasicFuture<P, detail::ResultOf<F>> schedule_for(F&& callable, const Due& due,
                                                   TaskOptions options) {
    const auto pool = detail::PoolAccess::hold(*this);
    const detail::Timer timer{due()};
    const auto queue_it = [&](Task& task, detail::Record<P>* job) {
      if (const auto wrapped = pool->callbacks.wrapper.wrap(task)) wrapped->ready_at = timer.due;
      const TaskHandle handle = detail::schedule<P>(
          *pool, task, timer, [&](auto& context) { context.reject(std::move(task)); });
      job->take_back_if_cancelled(detail::HandleAccess::ticket(handle));
      return handle;
    };
    return detail::submit_job(pool->target.get(), std::forward<F>(callable), options, queue_it);
  }

  BasicFuture<P, void> repeat(Task task, Timeout initial, Timeout period, Repeat how) {
    if (!task) throw std::invalid_argument("the task is empty");
    if (!(Timeout::zero() < period)) throw std::invalid_argument("period must be above zero");
    const auto pool = detail::PoolAccess::hold(*this);
    const detail::Timer timer{due_after(initial), detail::timers_of(*pool).new_periodic_ticket()};
    const std::weak_ptr wrapped = pool->callbacks.wrapper.wrap(task);
    if (const auto inner = wrapped.lock()) inner->ready_at = timer.due;
    auto* const record =
        new detail::Periodic<P, Queue>(std::move(task), pool, timer, period, how, wrapped);
    auto future = detail::FutureAccess::future<P, void>(record);
    record->take_back_if_cancelled(timer.periodic);
    Task first = record->next_run();
    const auto reject = [&](auto& context) {
      // A rejection handler that ran it would queue the next run in a pool that may have no worker.
      record->core.reset();
      context.reject(std::move(first));
    };
    detail::FutureAccess::set_handle(future, detail::schedule<P>(*pool, first, timer, reject));
    return future;
  }

  void set(detail::Atomic<P, bool> detail::DelayQueue<P>::* policy, bool run) {
    const auto pool = detail::PoolAccess::hold(*this);
    (detail::timers_of(*pool).*policy).store(run);
    if (!pool->control.load().is_running()) detail::drop_timers_after_shutdown(*pool);
  }
};

}  // namespace lockstep

#endif
