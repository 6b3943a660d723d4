#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ostream>
#include <ranges>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "lockstep/detail/executor.hpp"
#include "lockstep/detail/invoke.hpp"
#include "lockstep/detail/readmission.hpp"
#include "lockstep/detail/tuning.hpp"
#include "lockstep/future.hpp"
#include "lockstep/options.hpp"
#include "lockstep/summary.hpp"

namespace lockstep {

namespace detail {
struct PoolAccess;
}

/// The pool's public face; the algorithm is in detail/executor.hpp. Every function may be called
/// from any thread, tasks and hooks included. docs/api.md is the reference.
template <detail::Platform P>
class BasicThreadPoolExecutor {
 public:
  template <class T>
  using Future = BasicFuture<P, T>;

  /// Starts no thread. Throws `std::invalid_argument`, naming the option, if one is bad.
  explicit BasicThreadPoolExecutor(Options options = {})
      : core_(std::make_shared<detail::Executor<P>>(std::move(options))) {}

  BasicThreadPoolExecutor(const BasicThreadPoolExecutor&) = delete;
  BasicThreadPoolExecutor& operator=(const BasicThreadPoolExecutor&) = delete;

  /// Shuts down, lets accepted tasks finish and joins every thread. On one of the pool's own
  /// threads it cannot wait, so it only shuts down, and the workers finish and free the rest.
  ~BasicThreadPoolExecutor() {
    const auto error = detail::attempt([this] {
      core_->shutdown();
      if (is_inside()) return;
      core_->await_termination(detail::never);
      core_->threads.join_all();
    });
    if (error) core_->callbacks.report(error);
  }

  // ---- Tasks ----

  /// If this throws, the task never runs, unless it is the task's own exception under caller-runs.
  TaskHandle execute(Task task) {
    if (!task) throw std::invalid_argument("the task is empty");
    const detail::Admission admission = core_->execute(task);
    if (admission.accepted) return {core_.get(), admission.ticket};
    detail::Readmission<P> context(*core_);
    (*core_->callbacks.rejection_handler.get())(std::move(task), context);
    return {core_.get(), context.ticket()};
  }

  template <class F>
  TaskHandle execute(F&& callable, TaskOptions options) {
    return execute(Task(std::forward<F>(callable), options));
  }

  template <class F>
    requires detail::Runnable<std::decay_t<F>>
  Future<detail::ResultOf<F>> submit(F&& callable, TaskOptions options = {}) {
    using Callable = std::decay_t<F>;
    if (detail::is_null(callable)) throw std::invalid_argument("the task is empty");
    auto job = std::make_shared<detail::Job<P, Callable>>(std::in_place, std::forward<F>(callable));
    const TaskHandle handle = execute(detail::JobRunner<P, Callable>(job), options);
    return {std::move(job), handle};
  }

  /// Submits each callable and waits for all. Those unfinished at the timeout are cancelled.
  template <std::ranges::input_range Range>
  auto invoke_all(Range&& callables, Timeout patience = Timeout::forever()) {
    return detail::invoke_all<P>(*this, std::forward<Range>(callables), patience);
  }

  /// The result of the first callable to return; the others are cancelled. If none returns,
  /// throws what the last one's `get` throws.
  template <std::ranges::input_range Range>
  auto invoke_any(Range&& callables, Timeout patience = Timeout::forever()) {
    return detail::invoke_any<P>(*this, std::forward<Range>(callables), patience);
  }

  /// Destroys the task, if it is still queued.
  bool remove(TaskHandle task) {
    return task.pool_ == core_.get() && static_cast<bool>(core_->remove(task.ticket_));
  }

  /// Removes the queued tasks whose futures were cancelled, and says how many.
  std::size_t purge() {
    std::size_t removed = 0;
    for (const Ticket ticket : core_->queue.find_cancelled()) {
      if (core_->remove(ticket)) ++removed;
    }
    return removed;
  }

  // ---- Stopping ----

  void shutdown() { core_->shutdown(); }

  /// Also sets running tasks' stop tokens, and returns the queued tasks to be run or dropped.
  std::vector<Task> shutdown_now() { return core_->shutdown_now(); }

  /// Whether the pool terminated in time. Throws `std::logic_error` on the pool's own threads.
  bool await_termination(Timeout patience = Timeout::forever()) {
    if (is_inside()) {
      throw std::logic_error("await_termination on one of the pool's own workers would never end");
    }
    return core_->await_termination(detail::deadline_after<P>(patience));
  }

  [[nodiscard]] RunState run_state() const { return core_->control.load().state; }
  [[nodiscard]] bool is_shutdown() const { return run_state() != RunState::running; }
  [[nodiscard]] bool is_terminated() const { return run_state() == RunState::terminated; }
  [[nodiscard]] bool is_terminating() const {
    const RunState state = run_state();
    return state != RunState::running && state != RunState::terminated;
  }

  // ---- Settings. A setter that throws `std::invalid_argument` has changed nothing. ----

  void set_core_pool_size(std::size_t size) { detail::set_core(*core_, size); }
  void set_maximum_pool_size(std::size_t size) { detail::set_max(*core_, size); }
  void set_keep_alive_time(Timeout keep_alive) { detail::set_keep_alive(*core_, keep_alive); }
  void allow_core_thread_timeout(bool allow) { detail::allow_core_timeout(*core_, allow); }

  void set_thread_factory(ThreadFactory factory) {
    if (!factory) throw std::invalid_argument("thread_factory is empty");
    core_->callbacks.thread_factory.set(std::move(factory));
  }
  void set_rejected_execution_handler(RejectionHandler handler) {
    if (!handler) throw std::invalid_argument("rejection_handler is empty");
    core_->callbacks.rejection_handler.set(std::move(handler));
  }

  [[nodiscard]] std::size_t core_pool_size() const { return core_->limits.sizes().core; }
  [[nodiscard]] std::size_t maximum_pool_size() const { return core_->limits.sizes().max; }
  [[nodiscard]] std::chrono::nanoseconds keep_alive_time() const {
    return core_->limits.keep_alive().value();
  }
  [[nodiscard]] bool allows_core_thread_timeout() const {
    return core_->limits.sizes().core_times_out;
  }
  [[nodiscard]] ThreadFactory thread_factory() const {
    return *core_->callbacks.thread_factory.get();
  }
  [[nodiscard]] RejectionHandler rejected_execution_handler() const {
    return *core_->callbacks.rejection_handler.get();
  }

  bool prestart_core_thread() { return detail::prestart(*core_); }

  std::size_t prestart_all_core_threads() {
    std::size_t started = 0;
    // Bounded, because workers that may time out can leave as fast as they are started.
    for (const std::size_t core = core_pool_size(); started < core && prestart_core_thread();) {
      ++started;
    }
    return started;
  }

  // ---- Counters ----

  [[nodiscard]] Summary summary() const {
    const RunState state = run_state();
    const detail::WorkerCounts workers = core_->counts();
    // The last workers may still be on their way out of the set.
    const std::size_t size = state >= RunState::tidying ? 0 : workers.size;
    return {state, size, workers.active, queue_size(), workers.largest, workers.completed};
  }

  [[nodiscard]] std::size_t pool_size() const { return summary().pool_size; }
  [[nodiscard]] std::size_t active_count() const { return summary().active_count; }
  [[nodiscard]] std::size_t largest_pool_size() const { return summary().largest_pool_size; }
  [[nodiscard]] std::size_t queue_size() const { return core_->queue.size(); }
  [[nodiscard]] std::uint64_t completed_task_count() const {
    return summary().completed_task_count;
  }
  [[nodiscard]] std::uint64_t task_count() const {
    const Summary now = summary();
    return now.completed_task_count + now.active_count + now.queue_size;
  }

  friend std::ostream& operator<<(std::ostream& out, const BasicThreadPoolExecutor& pool) {
    return out << pool.summary();
  }

 private:
  friend detail::PoolAccess;

  [[nodiscard]] bool is_inside() const { return detail::InsidePool<P>::holds_for(core_.get()); }

  const std::shared_ptr<detail::Executor<P>> core_;
};

}  // namespace lockstep
