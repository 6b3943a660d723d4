// The pool's options for a scenario: hooks, factory and handlers that write to the ledger.
#pragma once

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "check/ledger.hpp"
#include "check/monitor.hpp"
#include "check/stage.hpp"
#include "lockstep/priority_queue.hpp"
#include "lockstep/thread_pool_executor.hpp"

namespace lockstep::detail {
struct PoolAccess {
  template <Platform P>
  static std::shared_ptr<Executor<P>> core(const BasicThreadPoolExecutor<P>& pool) {
    return pool.core_;
  }
};
}  // namespace lockstep::detail

namespace lockstep::check {

/// What a scenario's `throw` steps, hooks and factory throw.
struct Planned : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "thrown by the scenario"; }
};

template <Stage P>
class Witness {
 public:
  /// With no monitor, only the ledger's promises are checked.
  Witness(const Scenario& watched, Monitor* model)
      : scenario(watched), ledger(watched), monitor(model) {}

  const Scenario& scenario;
  Ledger ledger;
  Monitor* const monitor;
  std::shared_ptr<detail::Executor<P>> core;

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
    options.rejection_handler = [this](Task task, RejectionContext& context) {
      on_rejection(std::move(task), context);
    };
    options.thread_factory = [this](std::uint64_t number) { return make_thread(number); };
    options.error_handler = [this](const std::exception_ptr& error) { on_error(error); };
    options.before_execute = [this](const Task& task) { before_execute(task.tag()); };
    options.after_execute = [this](const Task& task, const std::exception_ptr&) {
      after_execute(task.tag());
    };
    options.terminated = [this] { on_terminated(); };
    return options;
  }

  /// Call quietly.
  [[nodiscard]] PoolState peek() const {
    const detail::Word word = core->control.load();
    return {word.state, std::int64_t(word.count), std::int64_t(core->queue.size())};
  }

  /// A task's tag is one more than its index. Those of `invoke_all` and `invoke_any` have none.
  void refuse(std::uint32_t tag, Refusal how) {
    if (tag == 0) return;
    constexpr std::array verbs{"", " is rejected", " is taken back", " is failed"};
    if (P::tracing() && ledger.tasks[tag - 1].refusal == not_refused)
      P::note(scenario.tasks[tag - 1].name + verbs[how]);
    ledger.tasks[tag - 1].refusal.set(how);
  }

  void left_pool_code() const {
    if (monitor != nullptr) monitor->leaves(P::self());
  }

 private:
  /// Passes a policy's calls on, and notes what they did.
  class WatchedContext final : public RejectionContext {
   public:
    WatchedContext(Witness& witness, RejectionContext& pool) : witness_(witness), pool_(pool) {}
    bool accepted = false;

    [[nodiscard]] bool is_shutdown() const override { return pool_.is_shutdown(); }

    bool offer(Task& task, Timeout patience) override {
      const Counted waiting(witness_.ledger.awaiting_room);
      return accepted = pool_.offer(task, patience);
    }

    Task take_oldest() override {
      Task oldest = pool_.take_oldest();
      if (oldest) witness_.refuse(oldest.tag(), taken_back);
      return oldest;
    }

   private:
    Witness& witness_;
    RejectionContext& pool_;
  };

  [[nodiscard]] RejectionHandler policy() const {
    const auto patience = scenario.pool.block_timeout_ms;
    switch (scenario.pool.rejection) {
      case Policy::caller_runs: return policy::caller_runs();
      case Policy::discard: return policy::discard();
      case Policy::discard_oldest: return policy::discard_oldest();
      case Policy::block:
        return policy::block(patience ? Timeout(std::chrono::milliseconds(*patience))
                                      : Timeout::forever());
      case Policy::retry:  // Stands for a handler of the user's own.
        return [](Task task, RejectionContext& pool) { (void)pool.offer(task, Timeout::zero()); };
      default: return policy::abort();
    }
  }

  void on_rejection(Task task, RejectionContext& pool) {
    if (monitor != nullptr) monitor->task_rejected(P::self());
    if (!task) P::fail({"one-fate", "the rejection handler was given an empty task"});
    const std::uint32_t tag = task.tag();
    TaskRecord untagged;
    TaskRecord& record = tag == 0 ? untagged : ledger.tasks[tag - 1];
    record.turned_away.set();
    WatchedContext context(*this, pool);
    policy()(std::move(task), context);
    if (context.accepted) {
      record.turned_away.set(0);
    } else if (record.runs == 0) {
      refuse(tag, rejected);
    }
  }

  std::optional<ThreadSetup> make_thread(std::uint64_t number) {
    if (P::start_fails()) {
      const bool throws = P::pick(2) == 1;
      P::note(throws ? "factory throws" : "factory gives nothing");
      if (throws) throw Planned();
      return std::nullopt;
    }
    const auto on_start = [this] {
      ledger.workers.add();
      P::quietly(
          [this] { ledger.peak_count.raise_to(static_cast<int>(core->control.load().count)); });
    };
    const auto on_exit = [this] {
      ledger.workers.add(-1);
      left_pool_code();
    };
    return ThreadSetup{"worker " + std::to_string(number), on_start, on_exit};
  }

  void on_error(const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const ThreadStartError& failure) {
      refuse(failure.tag(), failed);
      if (!P::starts_failed()) P::fail({"one-fate", "a task was failed, though no start failed"});
    } catch (const Planned&) {
      P::note("error handler is told");
    } catch (...) {
      P::fail({"exception", "the error handler was told: " + detail::describe(error)});
    }
  }

  void before_execute(std::uint32_t tag) {
    ledger.hooked.add();
    if (ledger.terminated_hooks > 0)
      P::fail({"quiet-end", "a task began after the pool terminated"});
    if (tag != 0 && scenario.tasks[tag - 1].has(Verb::throw_before)) {
      refuse(tag, failed);
      throw Planned();
    }
    if (tag != 0) ledger.tasks[tag - 1].given_to_worker.set();
    if (ledger.in_task.add() > ledger.ceiling()) {
      P::fail({"bounded", "more tasks run at once than the maximum size allows"});
    }
  }

  void after_execute(std::uint32_t tag) {
    ledger.in_task.add(-1);
    if (tag != 0 && scenario.tasks[tag - 1].has(Verb::throw_after)) throw Planned();
  }

  void on_terminated() {
    ledger.terminated_hooks.add();
    if (ledger.in_task > 0)
      P::fail({"quiet-end", "the terminated hook ran while a task was running"});
    if (scenario.pool.terminated_throws) throw Planned();
  }
};

}  // namespace lockstep::check
