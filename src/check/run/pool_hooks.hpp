// The pool's options for a scenario: hooks, factory and handlers that tell the judge what they see.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "check/judge/rejection.hpp"
#include "check/parts/task_context.hpp"
#include "lockstep/priority_queue.hpp"

namespace lockstep::check {

template <TestPlatform P>
class PoolHooks {
  using Pool = Observed<P>::Pool;
  using ScheduledPool = Observed<P>::ScheduledPool;

 public:
  explicit PoolHooks(Observed<P>& seen) : seen_(seen) {}

  std::shared_ptr<Pool> make_pool() {
    EitherQueue<P>::next = &seen_.scenario.pool;
    auto pool =
        seen_.scenario.pool.scheduled ? make_scheduled_pool() : std::make_shared<Pool>(options());
    seen_.core = detail::PoolAccess::core(*pool);
    return pool;
  }

 private:
  std::shared_ptr<Pool> make_scheduled_pool() {
    const std::shared_ptr<ScheduledPool> pool(
        new ScheduledPool(options()), [this](ScheduledPool* last) {
          seen_.timers.shutdown_begins(seen_.quiet_now(), /*destroys=*/true);
          delete last;
        });
    P::quietly([&] {
      if (seen_.scenario.pool.drop_delayed_at_shutdown) pool->set_run_delayed_after_shutdown(false);
      if (seen_.scenario.pool.periodic_after_shutdown) pool->set_run_periodic_after_shutdown(true);
    });
    return pool;
  }

  Options options() {
    const PoolSpec& pool = seen_.scenario.pool;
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
      const NotInPool ours;
      JudgedRejection<P>(seen_, context).reject(task, policy());
    };
    if (detail::is_back_pressure(policy()))
      options.rejection_handler = detail::BackPressure{std::move(options.rejection_handler)};
    options.thread_factory = [this](std::uint64_t number) { return make_thread(number); };
    options.error_handler = [this](const std::exception_ptr& error) {
      seen_.error_is_reported(error);
    };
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
    const auto limit = seen_.scenario.pool.block_timeout_ms;
    switch (seen_.scenario.pool.rejection) {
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

  std::optional<ThreadSetup> make_thread(std::uint64_t number) {
    const NotInPool ours;
    ThreadSetup setup{"worker " + std::to_string(number), [this] { on_start(); },
                      [this] { on_exit(); }};
    if (!P::start_fails()) return setup;
    const std::size_t how = P::pick(seen_.scenario.pool.on_start_throws ? 3 : 2);
    P::note(std::array{"factory gives nothing", "factory throws", "on_start will throw"}[how]);
    if (how == 0) return std::nullopt;
    if (how == 1) {
      seen_.factory_throws.add();
      throw Planned();
    }
    setup.on_start = [this] { throw_for_error_handler(); };
    return setup;
  }

  void on_start() {
    seen_.workers.add();
    P::quietly(
        [this] { seen_.peak_count.raise_to(static_cast<int>(seen_.core->control.load().count)); });
  }

  void on_exit() {
    const NotInPool ours;
    seen_.workers.add(-1);
    seen_.left_pool_code();
  }

  void before_execute(std::uint32_t tag) {
    const NotInPool ours;
    seen_.tasks_taken.add();
    const bool throws = tag != 0 && seen_.scenario.tasks[tag - 1].has(Verb::throw_before);
    seen_.judge.worker_takes(tag == 0 || throws ? nullptr : &seen_.judge.tasks[tag - 1]);
    if (tag != 0 && !throws) seen_.judge.tasks[tag - 1].with_workers.add();
    if (!throws) return;
    seen_.judge.worker_finishes();
    seen_.refuse(tag, failed);
    throw_for_error_handler();
  }

  void after_execute(std::uint32_t tag, bool task_threw) {
    seen_.judge.worker_finishes();
    if (tag != 0) {
      const NotInPool ours;
      seen_.judge.tasks[tag - 1].with_workers.add(-1);
      seen_.judge_next_run(tag - 1);
    }
    // If both throw, the handler hears only of the hook's.
    if (tag != 0 && seen_.scenario.tasks[tag - 1].has(Verb::throw_after)) throw_for_error_handler();
    if (task_threw) seen_.errors_to_report.add();
  }

  void on_terminated() {
    const NotInPool ours;
    seen_.judge.terminated_hook_runs();
    if (seen_.scenario.pool.terminated_throws) throw_for_error_handler();
  }

  [[noreturn]] void throw_for_error_handler() {
    seen_.errors_to_report.add();
    throw Planned();
  }

  Observed<P>& seen_;
};

}  // namespace lockstep::check
