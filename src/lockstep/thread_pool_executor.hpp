#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <ranges>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "lockstep/detail/calls/invoke.hpp"
#include "lockstep/detail/calls/pool_target.hpp"
#include "lockstep/detail/pool/setters.hpp"
#include "lockstep/detail/queue/tuned_queue.hpp"
#include "lockstep/detail/sentence.hpp"
#include "lockstep/detail/task/bound_call.hpp"
#include "lockstep/future.hpp"
#include "lockstep/options.hpp"
#include "lockstep/summary.hpp"

namespace lockstep {

namespace detail {
struct PoolAccess {
  static auto core(const auto& pool) { return pool.core_; }
  static auto hold(const auto& pool) { return pool.hold(); }
  static auto* target(const auto& pool) { return pool.target(); }
};

/// A pool of either kind, a strand or an `AnyPool`.
template <class Pool, class P>
concept PoolOn = std::same_as<typename Pool::Platform, P>;
}  // namespace detail

/// The pool's public face; the algorithm is in detail/pool/executor.hpp. Every function may be
/// called from any thread, tasks and hooks included. docs/api.md is the reference.
template <detail::Platform P, detail::WorkQueue<P> Queue = detail::TunedQueue<P>>
class BasicThreadPoolExecutor {
  using Core = detail::PoolCore<P, Queue>;
  using PoolCall = detail::PoolCall;

 public:
  using Platform = P;
  template <class T>
  using Future = BasicFuture<P, T>;

  /// Starts no thread. Throws `std::invalid_argument`, naming the option, if one is bad.
  explicit BasicThreadPoolExecutor(Options options = {})
      : core_(detail::make_core<P, Queue>(std::move(options))) {}

  BasicThreadPoolExecutor(const BasicThreadPoolExecutor&) = delete;
  BasicThreadPoolExecutor& operator=(const BasicThreadPoolExecutor&) = delete;

  /// Shuts down, lets accepted tasks finish and joins every thread. Where the pool may be waiting
  /// for this very thread, it only shuts down, and the workers finish and free the rest.
  ~BasicThreadPoolExecutor() {
    detail::Threads<P>& threads = *core_->threads;
    if (threads.were_lost_in_fork()) {
      // Threads that do not exist here may hold its locks, so the core is never destroyed.
      std::construct_at(&core_);
      return;
    }
    const auto error = detail::attempt([&] {
      shutdown();
      if (threads.caller_is_inside() || threads.caller_is_pool_thread()) return;
      Call(core_, PoolCall::await_termination)->await_termination({});
      threads.join_all();
    });
    if (error) core_->callbacks.report(error);
  }

  // ---- Tasks ----

  /// If this throws, the task never runs, unless it is the task's own exception under caller-runs.
  TaskHandle execute(Task task) { return detail::execute_or_reject(*hold(), std::move(task)); }

  template <class F>
  TaskHandle execute(F&& callable, TaskOptions options) {
    const auto core = hold();
    return detail::execute_or_reject(*core, Task(std::forward<F>(callable), options));
  }

  /// As `execute`. The future gets the result or the exception, or is cancelled by a drop.
  template <class F>
    requires detail::Runnable<std::decay_t<F>>
  Future<detail::ResultOf<F>> submit(F&& callable, TaskOptions options = {}) {
    const auto core = hold();
    return detail::submit_job(core->target.get(), std::forward<F>(callable), options,
                              [&](Task& task, detail::Record<P>* job) {
                                return detail::submit(*core, std::move(task), job);
                              });
  }

  /// Copies or moves the arguments, as `std::jthread` does.
  template <class F, class... Arguments,
            class Bound = detail::BoundCall<std::decay_t<F>, std::decay_t<Arguments>...>>
    requires(sizeof...(Arguments) > 0 &&
             !(std::is_same_v<std::decay_t<Arguments>, TaskOptions> && ...) &&
             detail::Runnable<Bound>)
  auto submit(F&& function, Arguments&&... arguments) {
    if (detail::is_null(function)) throw std::invalid_argument("the task is empty");
    return submit(Bound{std::forward<F>(function), {std::forward<Arguments>(arguments)...}});
  }

  template <class F, detail::Sentence = detail::not_a_task>
    requires(!std::convertible_to<F, Task> && !detail::Runnable<std::decay_t<F>>)
  void execute(F&& callable) = delete;
  template <class F, detail::Sentence = detail::not_a_task>
    requires(!detail::Runnable<std::decay_t<F>>)
  void submit(F&& callable, TaskOptions options = {}) = delete;
  template <class F, class... Arguments, detail::Sentence = detail::wrong_arguments>
    requires(sizeof...(Arguments) > 0 &&
             !(std::is_same_v<std::decay_t<Arguments>, TaskOptions> && ...) &&
             !detail::Runnable<std::decay_t<F>> &&
             !detail::Runnable<detail::BoundCall<std::decay_t<F>, std::decay_t<Arguments>...>>)
  void submit(F&& function, Arguments&&... arguments) = delete;

  /// Waits up to `limit` for room, and never calls the rejection handler. If it gives nothing,
  /// `task` is intact.
  [[nodiscard]] std::optional<TaskHandle> try_execute(Task&& task,
                                                      const WaitLimit& limit = Timeout::zero()) {
    return detail::try_execute(*hold(), task, limit);
  }

  /// Like `try_execute` for each in turn, and several times faster. It stops at the first that is
  /// not accepted, and says why in the result instead of throwing.
  template <std::ranges::input_range Range>
  [[nodiscard]] Accepted execute_all(Range&& callables, const WaitLimit& limit = Timeout::zero()) {
    return detail::BatchAdmission<P, Queue>(*hold(), limit)
        .admit_all(std::forward<Range>(callables));
  }

  /// Submits each callable and waits for all. At the limit, the rest are cancelled.
  template <std::ranges::input_range Range>
  auto invoke_all(Range&& callables, const WaitLimit& limit = {}) {
    return detail::invoke_all(*hold(), std::forward<Range>(callables), limit);
  }

  /// The result of the first callable to return; the others are cancelled or never submitted. If
  /// none returns, throws what the last one's `get` throws.
  template <std::ranges::input_range Range>
  auto invoke_any(Range&& callables, const WaitLimit& limit = {}, Losers losers = Losers::run_on) {
    return detail::invoke_any(*hold(), std::forward<Range>(callables), limit, losers);
  }

  /// Destroys the task, if it is still queued.
  bool remove(TaskHandle task) {
    if (!detail::HandleAccess::is_from(core_->id, task)) return false;
    return detail::take_back(*hold(), detail::HandleAccess::ticket(task));
  }

  /// Removes the queued tasks whose futures were cancelled, and says how many.
  std::size_t purge() {
    const auto core = hold();
    std::size_t removed = 0;
    for (const Ticket ticket : core->queue.find_cancelled()) {
      if (detail::take_back(*core, ticket)) ++removed;
    }
    return removed;
  }

  /// Waits until no task is queued or running, those that tasks gave to the pool included. False if
  /// `limit` came first. Throws `std::logic_error` if it would wait for itself.
  bool wait_idle(const WaitLimit& limit = {}) {
    if (detail::allows_waiting(limit)) refuse_to_wait_for_self("wait_idle");
    return detail::wait_idle(hold(), detail::Deadline<P>::of(limit));
  }

  // ---- Stopping ----

  /// Refuses new tasks, and lets the accepted ones run. It does not wait.
  void shutdown() {
    if (!core_->threads->were_lost_in_fork()) Call(hold(), PoolCall::shutdown)->shutdown();
  }

  /// Also sets running tasks' stop tokens, and returns the queued tasks to be run or dropped.
  std::vector<Task> shutdown_now() {
    if (core_->threads->were_lost_in_fork()) return {};
    return Call(hold(), PoolCall::shutdown_now)->shutdown_now();
  }

  /// Whether the pool terminated in time. Throws `std::logic_error` if it would wait for itself.
  bool await_termination(const WaitLimit& limit = {}) {
    if (!detail::allows_waiting(limit)) return is_terminated();
    refuse_to_wait_for_self("await_termination");
    const auto core = hold();
    const auto deadline = detail::Deadline<P>::of(limit);
    const detail::WakeOnStop<P> wake(deadline, core);
    return Call(core, PoolCall::await_termination)->await_termination(deadline);
  }

  /// It only advances. `is_shutdown` is any state but the first, and `is_terminated` the last.
  [[nodiscard]] RunState run_state() const { return core_->control.load().state; }
  [[nodiscard]] bool is_shutdown() const { return run_state() != RunState::running; }
  [[nodiscard]] bool is_terminated() const { return run_state() == RunState::terminated; }
  [[nodiscard]] bool is_terminating() const {
    const RunState state = run_state();
    return state != RunState::running && state != RunState::terminated;
  }

  // ---- Settings. A setter that throws `std::invalid_argument` has changed nothing. ----

  /// A higher size starts workers for queued tasks. After a lower one, idle workers retire.
  void set_core_pool_size(std::size_t size) {
    detail::set_sizes(*Call(hold(), PoolCall::set_core), size, {});
  }
  void set_maximum_pool_size(std::size_t size) {
    detail::set_sizes(*Call(hold(), PoolCall::set_max), {}, size);
  }
  void set_pool_sizes(std::size_t core, std::size_t max) {
    detail::set_sizes(*Call(hold(), PoolCall::set_sizes), core, max);
  }
  /// A shorter time also reaches the workers that are already idle.
  void set_keep_alive_time(Timeout keep_alive) {
    detail::set_keep_alive(*Call(hold(), PoolCall::set_keep_alive), keep_alive);
  }
  /// Turning it on needs a keep-alive above zero, and also reaches the workers that are idle.
  void allow_core_thread_timeout(bool allow) {
    detail::allow_core_timeout(*Call(hold(), PoolCall::allow_core_timeout), allow);
  }

  /// These two apply from the next call of the factory or the handler. Neither may be empty.
  void set_thread_factory(ThreadFactory factory) {
    if (!factory) throw std::invalid_argument("thread_factory is empty");
    hold()->callbacks.thread_factory.set(std::move(factory));
  }
  void set_rejected_execution_handler(RejectionHandler handler) {
    if (!handler) throw std::invalid_argument("rejection_handler is empty");
    hold()->callbacks.rejection_handler.set(std::move(handler));
  }

  /// Each of these gives what was last set.
  [[nodiscard]] std::size_t core_pool_size() const { return core_->limits.sizes().core; }
  [[nodiscard]] std::size_t maximum_pool_size() const { return core_->limits.sizes().max; }
  [[nodiscard]] std::chrono::nanoseconds keep_alive_time() const {
    return core_->limits.keep_alive().value();
  }
  [[nodiscard]] bool allows_core_thread_timeout() const {
    return core_->limits.sizes().core_times_out;
  }
  [[nodiscard]] ThreadFactory thread_factory() const {
    return *hold()->callbacks.thread_factory.get();
  }
  [[nodiscard]] RejectionHandler rejected_execution_handler() const {
    return *hold()->callbacks.rejection_handler.get();
  }

  /// Starts an idle worker. False if the pool has its core workers, or none could start.
  bool prestart_core_thread() { return detail::prestart(*hold()); }

  /// Returns how many it started.
  std::size_t prestart_all_core_threads() {
    const auto core = hold();
    std::size_t started = 0;
    // Bounded, because workers that may time out can leave as fast as they are started.
    for (const std::size_t most = core->limits.sizes().core;
         started < most && detail::prestart(*core);) {
      ++started;
    }
    return started;
  }

  // ---- Counters ----

  /// It and the counters below are exact when no thread of the pool moves.
  [[nodiscard]] Summary summary() const {
    const auto core = hold();
    const RunState state = core->control.load().state;
    const detail::WorkerCounts workers = core->executor.count_workers();
    // The last workers may still be on their way out of the set.
    const std::size_t size = state >= RunState::tidying ? 0 : workers.size;
    const std::size_t queued = core->queue.size_within_capacity();
    return {state, size, workers.active, queued, workers.largest, workers.users_tasks};
  }

  /// Workers: all, those that are running a task, and the most that there have been.
  [[nodiscard]] std::size_t pool_size() const { return summary().pool_size; }
  [[nodiscard]] std::size_t active_count() const { return summary().active_count; }
  [[nodiscard]] std::size_t largest_pool_size() const { return summary().largest_pool_size; }
  /// Leaves out tasks that are queued beyond the capacity.
  [[nodiscard]] std::size_t queue_size() const { return hold()->queue.size_within_capacity(); }
  /// Tasks that a worker has finished with, even if they threw or had been cancelled.
  [[nodiscard]] std::uint64_t completed_task_count() const {
    return summary().completed_task_count;
  }
  /// Tasks that are queued, running or completed.
  [[nodiscard]] std::uint64_t task_count() const {
    const auto core = hold();
    const detail::WorkerCounts workers = core->executor.count_workers();
    return workers.users_tasks + workers.active + workers.starting_with_task + core->queue.size();
  }

  /// Tasks that were not accepted, or that a rejection handler took out of the queue.
  [[nodiscard]] std::uint64_t rejected_task_count() const { return core_->tasks.rejected.load(); }
  /// Accepted tasks that threw on a worker, or that the pool had to fail.
  [[nodiscard]] std::uint64_t failed_task_count() const { return core_->tasks.failed.load(); }

  friend std::ostream& operator<<(std::ostream& out, const BasicThreadPoolExecutor& pool) {
    return out << pool.summary();
  }

 private:
  friend detail::PoolAccess;

  /// A reference for the length of one call. The user's code may destroy this object at any point
  /// in the call, on this thread or on a worker, so after `hold` a function must not use `this`.
  [[nodiscard]] std::shared_ptr<Core> hold() const {
    if (core_->threads->were_lost_in_fork()) throw UsedAfterFork();
    return core_;
  }

  [[nodiscard]] detail::Target<P>* target() const {
    if (core_->threads->were_lost_in_fork()) throw UsedAfterFork();
    return core_->target.get();
  }

  /// For a call that may hold a slot or owe the pool its termination while it runs the user's code.
  class Call {
   public:
    Call(std::shared_ptr<Core> core, PoolCall call)
        : core_(std::move(core)), inside_(*core_->threads, call) {}
    Core& operator*() const { return *core_; }
    auto* operator->() const { return &core_->executor; }

   private:
    const std::shared_ptr<Core> core_;
    const typename detail::Threads<P>::Inside inside_;
  };

  void refuse_to_wait_for_self(const std::string& call) const {
    if (core_->threads->caller_is_inside())
      throw std::logic_error(call + " in one of the pool's tasks or hooks would never end");
  }

  std::shared_ptr<Core> core_;
};

}  // namespace lockstep

#endif
