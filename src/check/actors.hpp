// Performs a scenario's steps against the pool, as its clients and its tasks.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include "check/board.hpp"
#include "check/witness.hpp"

namespace lockstep::check {

template <Stage P>
class Actors {
 public:
  using Pool = BasicThreadPoolExecutor<P>;

  explicit Actors(Witness<P>& witness)
      : board(witness.scenario),
        witness_(witness),
        scenario_(witness.scenario),
        ledger_(witness.ledger),
        wanted_(scenario_.tasks.size()) {
    for (std::size_t i = 0; i < scenario_.scripts(); ++i) {
      for (const Step& step : scenario_.script(i)) {
        if (step.refers_to_task() || step.verb == Verb::submit) wanted_[step.first] = true;
        may_destroy_ = may_destroy_ || step.verb == Verb::destroy;
      }
    }
  }

  Board<P> board;
  /// The scenario's own reference. Each step holds another, so any thread may drop the last.
  std::shared_ptr<Pool> pool;

  void perform(std::size_t script, const std::stop_token& stop = {}) {
    const Steps& steps = scenario_.script(script);
    Tally& position = ledger_.position[script];
    for (const Step& step : steps) {
      position.set(static_cast<int>(&step - steps.data()) + 1);
      const bool is_setting = step.verb > Verb::destroy;
      if (P::tracing() && !is_setting) P::note(scenario_.text(step));
      if (step.verb == Verb::throws) {
        position.set(0);
        throw Planned();
      }
      perform(step, stop);
      witness_.left_pool_code();
    }
    position.set(0);
  }

  template <class Target>
  void shutdown_now(Target& target) {
    ledger_.stop_begun.set();
    P::fence();
    for (const Task& task : target.shutdown_now()) witness_.refuse(task.tag(), taken_back);
    P::fence();
    ledger_.shutdown_returned.set();
    ledger_.stop_returned.set();
  }

  void cancel(std::size_t task, const BasicFuture<P, void>& future, bool request_stop) {
    TaskRecord& record = ledger_.tasks[task];
    if (request_stop) record.stop_allowed.set();
    P::fence();
    if (!future.cancel(request_stop)) return;
    P::fence();
    if (request_stop) record.stop_due.set();
    record.excused.set();
    if (record.given_to_worker == 0 && record.turned_away == 0)
      witness_.refuse(tag_of(task), taken_back);
  }

 private:
  static constexpr std::chrono::milliseconds patience{10};

  /// A task's callable. One with no steps takes no stop token, so that both kinds are checked.
  template <bool TakesToken>
  class Body {
   public:
    Body(Actors& actors, std::uint32_t task) : actors_(&actors), task_(task) {
      actors_->ledger_.tasks[task_].created.set();
      if (Monitor* monitor = actors_->witness_.monitor) monitor->task_created();
    }
    Body(Body&& other) noexcept
        : actors_(std::exchange(other.actors_, nullptr)), task_(other.task_) {}
    Body& operator=(Body&&) = delete;
    ~Body() {
      if (actors_ == nullptr) return;
      TaskRecord& record = actors_->ledger_.tasks[task_];
      if (record.runs == 0) actors_->reached();
      record.destroyed.set();
    }

    void operator()()
      requires(!TakesToken)
    {
      actors_->run(task_, {});
    }
    void operator()(const std::stop_token& stop)
      requires TakesToken
    {
      actors_->run(task_, stop);
    }

   private:
    Actors* actors_;
    std::uint32_t task_;
  };

  static std::uint32_t tag_of(std::size_t task) { return static_cast<std::uint32_t>(task + 1); }

  void reached() const {
    if (witness_.monitor != nullptr) witness_.monitor->task_reached(P::self());
  }

  void run(std::uint32_t task, const std::stop_token& stop) {
    TaskRecord& record = ledger_.tasks[task];
    if (P::tracing()) P::note("run " + scenario_.tasks[task].name);
    if (record.runs.add() == 1) reached();
    if (record.runs > 1 || record.refusal != not_refused) {
      const model::Fate fate{record.runs, record.refusal != not_refused};
      if (const auto breach = model::judge(fate, scenario_.tasks[task].name)) P::fail(*breach);
    }
    check_stop(task, stop);
    perform(scenario_.clients.size() + task, stop);
    check_stop(task, stop);
    record.returned.set();
  }

  void check_stop(std::uint32_t task, const std::stop_token& stop) const {
    if (!stop.stop_possible()) return;
    const TaskRecord& record = ledger_.tasks[task];
    const bool due =
        (ledger_.stop_returned != 0 && record.given_to_worker != 0) || record.stop_due != 0;
    P::fence();
    const bool seen = P::stop_requested(stop);
    P::fence();
    const std::string& name = scenario_.tasks[task].name;
    if (due && !seen) {
      P::fail({"interrupts", "task " + name + " sees no stop request, though one has been made"});
    }
    if (seen && ledger_.stop_begun == 0 && record.stop_allowed == 0) {
      P::fail({"interrupts", "task " + name + " sees a stop request that nobody made of it"});
    }
  }

  void perform(const Step& step, const std::stop_token& stop) {
    switch (step.verb) {
      case Verb::sleep: sleep(step.first); break;
      case Verb::wait: board.wait(step.first); break;
      case Verb::open: board.open(step.first); break;
      case Verb::wait_for_stop: board.wait_for_stop(stop); break;
      case Verb::get:
      case Verb::get_timed:
      case Verb::cancel:
      case Verb::cancel_quietly:
        if (const auto future = board.await_receipt(step.first).future; future.valid())
          use(future, step);
        break;
      case Verb::destroy: hold_pool(/*last_time=*/true); break;
      case Verb::throw_before:
      case Verb::throw_after:
      case Verb::priority: break;
      default:
        if (!may_destroy_) {
          call(*pool, step);
        } else if (const auto held = hold_pool(/*last_time=*/false)) {
          call(*held, step);
        } else if (info(step.verb).operand == Operand::new_task) {
          board.post(step.first, {});
        }
    }
  }

  std::shared_ptr<Pool> hold_pool(bool last_time) {
    const detail::Lock lock(pool_mutex_);
    return last_time ? std::exchange(pool, nullptr) : pool;
  }

  static void sleep(std::uint32_t milliseconds) {
    const auto deadline = detail::deadline_after<P>(std::chrono::milliseconds(milliseconds));
    detail::Mutex<P> mutex;
    typename P::Condition never_notified;
    for (const detail::Lock lock(mutex); lock.wait(never_notified, deadline);) {
    }
  }

  void use(const BasicFuture<P, void>& future, const Step& step) {
    if (step.verb == Verb::cancel || step.verb == Verb::cancel_quietly) {
      cancel(step.first, future, step.verb == Verb::cancel);
      return;
    }
    try {
      future.get(step.verb == Verb::get ? Timeout::forever() : patience);
      if (ledger_.tasks[step.first].returned == 0) {
        P::fail({"futures-complete", "get returned, but its task has not"});
      }
    } catch (const std::exception&) {
      P::note("get throws");
    }
  }

  void call(Pool& target, const Step& step) {
    try {
      call_unguarded(target, step);
    } catch (const std::logic_error&) {
      // A setter that refuses its argument, or a worker that would wait for itself.
      P::note("the call is refused");
    } catch (const std::exception&) {
      P::note("the call throws");
    }
  }

  void call_unguarded(Pool& target, const Step& step) {
    switch (step.verb) {
      case Verb::execute:
      case Verb::submit: give(target, step); break;
      case Verb::remove:
        if (target.remove(board.await_receipt(step.first).handle))
          witness_.refuse(tag_of(step.first), taken_back);
        break;
      case Verb::shutdown:
        target.shutdown();
        P::fence();
        ledger_.shutdown_returned.set();
        break;
      case Verb::shutdown_now: shutdown_now(target); break;
      case Verb::await_termination: await_termination(target, Timeout::forever()); break;
      case Verb::await_termination_timed: await_termination(target, patience); break;
      case Verb::set_core: target.set_core_pool_size(step.first); break;
      case Verb::set_max: target.set_maximum_pool_size(step.first); break;
      case Verb::set_keep_alive:
        target.set_keep_alive_time(std::chrono::milliseconds(step.first));
        break;
      case Verb::allow_core_timeout: target.allow_core_thread_timeout(step.first != 0); break;
      case Verb::prestart: target.prestart_core_thread(); break;
      case Verb::purge: target.purge(); break;
      case Verb::counters:
        if (const Summary now = target.summary(); now.pool_size > now.largest_pool_size) {
          P::fail({"bounded", "pool_size is above largest_pool_size"});
        }
        break;
      default: invoke(target, step);
    }
  }

  void await_termination(Pool& target, Timeout timeout) {
    const Counted waiting(ledger_.awaiting_termination);
    if (target.await_termination(timeout) && ledger_.terminated_hooks == 0) {
      P::fail({"terminates", "await_termination returned true before the terminated hook ran"});
    }
  }

  void give(Pool& target, const Step& step) {
    TaskRecord& record = ledger_.tasks[step.first];
    const bool too_late = ledger_.shutdown_returned != 0;
    P::fence();
    typename Board<P>::Receipt receipt;
    try {
      receipt = scenario_.tasks[step.first].steps.empty() ? give<false>(target, step)
                                                          : give<true>(target, step);
      if (too_late && record.turned_away == 0) {
        P::fail({"admission", "task " + scenario_.tasks[step.first].name +
                                  " was accepted after shutdown had returned"});
      }
    } catch (const std::exception&) {
      const bool ran_here = scenario_.pool.rejection == Policy::caller_runs &&
                            record.turned_away != 0 && record.runs != 0;
      if (!ran_here) witness_.refuse(tag_of(step.first), rejected);
    }
    if (wanted_[step.first]) board.post(step.first, std::move(receipt));
  }

  template <bool TakesToken>
  typename Board<P>::Receipt give(Pool& target, const Step& step) {
    const TaskOptions options{scenario_.tasks[step.first].priority(), tag_of(step.first)};
    Body<TakesToken> body(*this, step.first);
    if (witness_.monitor != nullptr) witness_.monitor->execute_begins(P::self());
    if (step.verb == Verb::execute) return {target.execute(std::move(body), options), {}};
    auto future = target.submit(std::move(body), options);
    return {future.handle(), future};
  }

  void invoke(Pool& target, const Step& step) {
    std::vector<Body<true>> bodies;
    for (const std::uint32_t task : step.started()) {
      // The call may cancel either of them, and keeps their futures to itself.
      ledger_.tasks[task].excused.set();
      ledger_.tasks[task].stop_allowed.set();
      bodies.emplace_back(*this, task);
    }
    const bool timed = step.verb == Verb::invoke_all_timed || step.verb == Verb::invoke_any_timed;
    const Timeout timeout = timed ? patience : Timeout::forever();
    if (step.verb == Verb::invoke_any || step.verb == Verb::invoke_any_timed) {
      target.invoke_any(std::move(bodies), timeout);
      if (ledger_.tasks[step.first].returned + ledger_.tasks[step.second].returned == 0) {
        P::fail({"futures-complete", "invoke_any returned, but neither task has"});
      }
      return;
    }
    for (const auto& future : target.invoke_all(std::move(bodies), timeout)) {
      if (!future.is_done()) P::fail({"futures-complete", "invoke_all returned a pending future"});
    }
  }

  Witness<P>& witness_;
  const Scenario& scenario_;
  Ledger& ledger_;
  std::vector<bool> wanted_;  ///< Whether anyone needs the task's receipt.
  bool may_destroy_ = false;
  detail::Mutex<P> pool_mutex_;
};

}  // namespace lockstep::check
