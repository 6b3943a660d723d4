// The pool's options for a scenario: hooks, factory and handlers that tell the judge what they see.
#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <utility>

#include "check/judge/judge.hpp"
#include "check/judge/monitor.hpp"
#include "check/judge/timer_judge.hpp"
#include "check/parts/either_queue.hpp"
#include "check/parts/task_body.hpp"
#include "check/parts/task_context.hpp"
#include "check/parts/test_platform.hpp"
#include "lockstep/priority_queue.hpp"
#include "lockstep/scheduled_thread_pool_executor.hpp"

namespace lockstep::check {

/// What a scenario's `throw` steps, hooks and factory throw.
struct Planned : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "thrown by the scenario"; }
};

template <TestPlatform P>
class PoolHooks {
 public:
  using Pool = BasicThreadPoolExecutor<P, EitherQueue<P>>;
  using ScheduledPool = BasicScheduledThreadPoolExecutor<P, EitherQueue<P>>;

  /// With no monitor, only the judge's promises are checked.
  PoolHooks(const Scenario& watched, Monitor* model)
      : scenario(watched),
        judge(watched.pool, [](const model::Breach& breach) { P::fail(breach); }),
        timers(watched),
        monitor(model) {
    for (const TaskSpec& task : scenario.tasks) judge.add_task(task.name);
    for (std::size_t i = 0; i < scenario.scripts(); ++i) {
      for (const Step& step : scenario.script(i)) {
        if (step.verb == Verb::set_max || step.verb == Verb::set_sizes)
          judge.allow_max(int(step.first));
        for (const std::uint32_t task : step.started()) judge.tasks[task].start = step;
      }
    }
  }

  const Scenario& scenario;
  Judge judge;
  TimerJudge timers;
  Monitor* const monitor;
  std::shared_ptr<detail::PoolCore<P, EitherQueue<P>>> core;
  RelaxedCounter workers, peak_count, tasks_taken;
  /// Exceptions that have no caller or future to go to, less those that the error handler has had.
  RelaxedCounter errors_to_report;
  RelaxedCounter threads_ended_by_tasks, rejections, factory_throws;
  RelaxedCounter
      timeouts_under_way;  ///< Steps `with_timeout`, each of which has a timer with no tag.
  RelaxedCounter moved_from_tasks;  ///< That have yet to be destroyed.

  std::shared_ptr<Pool> make_pool() {
    EitherQueue<P>::next = &scenario.pool;
    auto pool = scenario.pool.scheduled ? make_scheduled_pool() : std::make_shared<Pool>(options());
    core = detail::PoolAccess::core(*pool);
    return pool;
  }

  /// Call quietly.
  [[nodiscard]] PoolState peek() const {
    const detail::Word word = core->control.load();
    return {word.state, std::int64_t(word.count), std::int64_t(core->queue.size())};
  }

  /// A task's tag is one more than its index. Those of `invoke_all` and `invoke_any` have none.
  void refuse(std::uint32_t tag, Refusal how) {
    if (tag == 0) return;
    TaskRecord& task = judge.tasks[tag - 1];
    constexpr std::array verbs{"", " is rejected", " is taken back", " is failed"};
    if (P::tracing() && task.refusal == not_refused) P::note(task.name + verbs[how]);
    judge.refuse(task, how);
  }

  /// Call at rest. When the error handler is told `std::bad_alloc`, no task is named. Each time
  /// accounts for one task that is gone with no other fate.
  void match_failures_for_no_memory() {
    for (std::size_t i = 0; i < judge.tasks.size() && failed_for_no_memory_ > 0; ++i) {
      const TaskRecord& task = judge.tasks[i];
      const bool has_fate = task.runs != 0 || task.refusal != not_refused || task.excused != 0;
      if (task.destroyed == 0 || has_fate) continue;
      failed_for_no_memory_.add(-1);
      refuse(tag_of(i), failed);
    }
  }

  [[nodiscard]] bool is_queued(std::size_t task) const {
    return monitor != nullptr && std::ranges::count(monitor->queued_tags(), tag_of(task)) != 0;
  }

  /// The tag of a queued task from `execute` or `submit`, or 0.
  [[nodiscard]] int some_queued_task() const {
    if (monitor == nullptr || monitor->queued_tags().empty()) return 0;
    const std::int64_t tag = monitor->queued_tags().back();
    const Verb verb =
        tag == 0 ? Verb::strand : judge.tasks[static_cast<std::size_t>(tag - 1)].start.verb;
    return verb == Verb::execute || verb == Verb::submit ? static_cast<int>(tag) : 0;
  }

  /// Call when a run or a cancel ends. By the time of a rest, a worker has usually dropped such a
  /// task.
  void judge_next_run(std::size_t index) const {
    const TaskRecord& task = judge.tasks[index];
    if (!is_periodic(task.start.verb) || task.with_workers != 0 || !is_queued(index)) return;
    if (task.cancelled != 0)
      P::fail({"futures-complete", "task " + task.name + " is cancelled, yet is queued again"});
    if (task.accepted != 0 && judge.shutdown_returned != 0 &&
        !scenario.pool.periodic_after_shutdown)
      P::fail({"terminates", "task " + task.name + " is queued again after a shutdown"});
  }

  /// Call quietly, of a subtask that has not begun.
  [[nodiscard]] bool worker_could_fetch(const TaskRecord& subtask) const {
    return subtask.fetch_dropped == 0 && P::faults() == 0 && core->control.load().is_running();
  }

  [[nodiscard]] bool has_back_pressure() const {
    return scenario.pool.rejection == Policy::block ||
           scenario.pool.rejection == Policy::caller_runs;
  }

  void left_pool_code() const {
    if (monitor != nullptr) monitor->leaves(P::self());
  }

  /// For a wait of `length` that began at `start` and has just run out.
  static void judge_timeout(detail::Instant start, Timeout length, const char* promise) {
    const detail::Instant waited = quiet_now() - start;
    if (waited < length.value()) P::fail({promise, "a timed wait ended before its time"});
    if (P::clock_is_ordered() && waited > length.value())
      P::fail({promise, "a timed wait went on past its time"});
  }

  static detail::Instant quiet_now() {
    detail::Instant now{};
    P::quietly([&] { now = P::now(); });
    return now;
  }

 private:
  /// Passes a policy's calls on, and notes what they did.
  class WatchedContext final : public RejectionContext {
   public:
    WatchedContext(PoolHooks& hooks, RejectionContext& pool) : hooks_(hooks), pool_(pool) {}

    bool accepted = false;
    mutable bool saw_shutdown = false;
    bool found_queue_empty = false;
    bool was_told = false;

    [[nodiscard]] bool is_shutdown() const override { return saw_shutdown = pool_.is_shutdown(); }

    bool offer(Task& task, Timeout limit) override {
      const Counted waiting(hooks_.judge.awaiting_room);
      std::optional<Counted> on_worker;
      if (hooks_.core->threads->caller_is_pool_thread())
        on_worker.emplace(hooks_.judge.workers_awaiting_room);
      const detail::Instant start = quiet_now();
      // A task with no tag is from `invoke_all` or `invoke_any`, whose own deadline may come first.
      const bool has_own_deadline = task.tag() != 0;
      accepted = in_pool([&] { return pool_.offer(task, limit); });
      bool ran_out = !accepted && has_own_deadline && P::faults() == 0;
      P::quietly([&] { ran_out = ran_out && !pool_.is_shutdown(); });
      if (ran_out) judge_timeout(start, limit, "admission");
      return accepted;
    }

    /// No scenario gives a handler a stop token.
    bool offer_until(Task& task, const WaitLimit& limit) override {
      return offer(task, limit.time_left());
    }

    Task take_oldest() override {
      if (saw_shutdown)
        P::fail({"one-fate", "a task was discarded by a policy that had seen the shutdown"});
      Task oldest = in_pool([&] { return pool_.take_oldest(); });
      if (oldest) hooks_.refuse(oldest.tag(), taken_back);
      found_queue_empty = !oldest;
      return oldest;
    }

    void report(const std::exception_ptr& /*error*/) override { was_told = true; }

   private:
    PoolHooks& hooks_;
    RejectionContext& pool_;
  };

  std::shared_ptr<Pool> make_scheduled_pool() {
    const std::shared_ptr<ScheduledPool> pool(
        new ScheduledPool(options()), [this](ScheduledPool* last) {
          timers.shutdown_begins(quiet_now(), /*destroys=*/true);
          delete last;
        });
    P::quietly([&] {
      if (scenario.pool.drop_delayed_at_shutdown) pool->set_run_delayed_after_shutdown(false);
      if (scenario.pool.periodic_after_shutdown) pool->set_run_periodic_after_shutdown(true);
    });
    return pool;
  }

  Options options() {
    const PoolSpec& pool = scenario.pool;
    Options options{.core_pool_size = pool.core,
                    .maximum_pool_size = pool.max,
                    .keep_alive = std::chrono::milliseconds(pool.keep_alive_ms),
                    .allow_core_thread_timeout = pool.allow_core_timeout,
                    .grow_before_queueing = pool.grow_before_queueing};
    if (pool.priority_queue) {
      options.queue = std::make_shared<BasicPriorityQueue<P>>(pool.queue.value_or(limit::number));
    } else {
      options.queue_capacity = pool.queue;
    }
    options.rejection_handler = [this](Task&& task, RejectionContext& context) {
      on_rejection(task, context);
    };
    if (detail::is_back_pressure(policy()))
      options.rejection_handler = detail::BackPressure{std::move(options.rejection_handler)};
    options.thread_factory = [this](std::uint64_t number) { return make_thread(number); };
    options.error_handler = [this](const std::exception_ptr& error) { on_error(error); };
    options.before_execute = [this](const Task& task) { before_execute(task.tag()); };
    options.after_execute = [this](const Task& task, const std::exception_ptr& error) {
      after_execute(task.tag(), error != nullptr);
    };
    options.terminated = [this] { on_terminated(); };
    options.remove_on_cancel = pool.remove_on_cancel;
    if (pool.idle_spin) options.idle_spin = std::chrono::milliseconds(1);
    if (pool.decorated) {
      options.decorator = TaskContext<P>::decorate;
      options.on_queue_time = [](const Task& /*task*/, std::chrono::nanoseconds /*waited*/) {};
    }
    return options;
  }

  [[nodiscard]] RejectionHandler policy() const {
    const auto limit = scenario.pool.block_timeout_ms;
    switch (scenario.pool.rejection) {
      case Policy::caller_runs: return policy::caller_runs();
      case Policy::discard: return policy::discard();
      case Policy::discard_oldest: return policy::discard_oldest();
      case Policy::block:
        return policy::block(limit ? Timeout(std::chrono::milliseconds(*limit))
                                   : Timeout::forever());
      case Policy::retry:  // Stands for a handler of the user's own.
        return [](Task task, RejectionContext& pool) { (void)pool.offer(task, Timeout::zero()); };
      default: return policy::abort();
    }
  }

  [[nodiscard]] bool may_return_unaccepted(const WatchedContext& context,
                                           const TaskRecord* task) const {
    switch (scenario.pool.rejection) {
      case Policy::abort:
      case Policy::block: return false;
      case Policy::caller_runs:
        if (task == nullptr) return true;
        return (task->runs != 0) != context.saw_shutdown &&
               context.was_told == (context.saw_shutdown && !gives_future(task->start.verb));
      case Policy::discard_oldest: return context.saw_shutdown || context.found_queue_empty;
      default: return true;
    }
  }

  void on_rejection(Task& task, RejectionContext& pool) {
    const NotInPool ours;
    if (monitor != nullptr) monitor->task_rejected(P::self());
    if (!task) P::fail({"one-fate", "the rejection handler was given an empty task"});
    const std::uint32_t tag = task.tag();
    TaskRecord untagged;
    TaskRecord& record = tag == 0 ? untagged : judge.tasks[tag - 1];
    if (record.runs != 0)
      P::fail({"one-fate", "task " + record.name + " was rejected after it had run"});
    record.turned_away.set();
    WatchedContext context(*this, pool);
    rejections.add();
    try {
      policy()(std::move(task), context);
    } catch (const RejectedExecution& error) {
      const bool is_from_policy = typeid(error) == typeid(RejectedExecution);
      if (is_from_policy &&
          std::string_view(error.what()).ends_with("shut down") != context.saw_shutdown)
        P::fail({"admission", "a rejection gives the wrong reason"});
      throw;
    }
    if (!context.accepted && !may_return_unaccepted(context, tag == 0 ? nullptr : &record)) {
      P::fail({"admission", "the rejection policy did not do what it says"});
    }
    if (context.accepted) {
      record.turned_away.set(0);
    } else if (record.runs == 0) {
      refuse(tag, rejected);
    }
  }

  std::optional<ThreadSetup> make_thread(std::uint64_t number) {
    const NotInPool ours;
    ThreadSetup setup{"worker " + std::to_string(number), [this] { on_start(); },
                      [this] { on_exit(); }};
    if (!P::start_fails()) return setup;
    const std::size_t how = P::pick(scenario.pool.on_start_throws ? 3 : 2);
    P::note(std::array{"factory gives nothing", "factory throws", "on_start will throw"}[how]);
    if (how == 0) return std::nullopt;
    if (how == 1) {
      factory_throws.add();
      throw Planned();
    }
    setup.on_start = [this] { throw_for_error_handler(); };
    return setup;
  }

  void on_start() {
    workers.add();
    P::quietly([this] { peak_count.raise_to(static_cast<int>(core->control.load().count)); });
  }

  void on_exit() {
    const NotInPool ours;
    workers.add(-1);
    left_pool_code();
  }

  void on_error(const std::exception_ptr& error) {
    const NotInPool ours;
    try {
      std::rethrow_exception(error);
    } catch (const ThreadStartError& failure) {
      refuse(failure.tag(), failed);
      if (P::faults() == 0) P::fail({"one-fate", "a task was failed, though no start failed"});
    } catch (const Planned&) {
      errors_to_report.add(-1);
      P::note("error handler is told");
    } catch (const std::bad_alloc&) {
      failed_for_no_memory_.add();
    } catch (...) {
      if (threads_ended_by_tasks.add(-1) >= 0) return;
      P::fail({"exception", "the error handler was told: " + detail::describe(error)});
    }
  }

  void before_execute(std::uint32_t tag) {
    const NotInPool ours;
    tasks_taken.add();
    const bool throws = tag != 0 && scenario.tasks[tag - 1].has(Verb::throw_before);
    judge.worker_takes(tag == 0 || throws ? nullptr : &judge.tasks[tag - 1]);
    if (tag != 0 && !throws) judge.tasks[tag - 1].with_workers.add();
    if (!throws) return;
    judge.worker_finishes();
    refuse(tag, failed);
    throw_for_error_handler();
  }

  void after_execute(std::uint32_t tag, bool task_threw) {
    judge.worker_finishes();
    if (tag != 0) {
      const NotInPool ours;
      judge.tasks[tag - 1].with_workers.add(-1);
      judge_next_run(tag - 1);
    }
    // If both throw, the handler hears only of the hook's.
    if (tag != 0 && scenario.tasks[tag - 1].has(Verb::throw_after)) throw_for_error_handler();
    if (task_threw) errors_to_report.add();
  }

  void on_terminated() {
    const NotInPool ours;
    judge.terminated_hook_runs();
    if (scenario.pool.terminated_throws) throw_for_error_handler();
  }

  [[noreturn]] void throw_for_error_handler() {
    errors_to_report.add();
    throw Planned();
  }

  RelaxedCounter failed_for_no_memory_;
};

}  // namespace lockstep::check
