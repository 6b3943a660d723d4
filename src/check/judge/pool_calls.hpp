// Makes and judges the calls on a whole pool, and judges what any call throws.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "check/judge/observed.hpp"
#include "check/parts/client_threads.hpp"

namespace lockstep::check {

template <TestPlatform P>
class PoolCalls {
  using Pool = Observed<P>::Pool;

 public:
  PoolCalls(Observed<P>& seen, TaskScripts& scripts, const ClientThreads<P>& clients)
      : seen_(seen), judge_(seen.judge), scripts_(scripts), clients_(clients) {}

  /// Only a fault that was injected, or the scenario itself, may cause one.
  void judge_exception(const Action& action, const std::exception& error) const {
    if (dynamic_cast<const std::logic_error*>(&error) != nullptr) {
      const bool awaits = action.verb == Verb::wait_idle ||
                          action.verb == Verb::await_termination ||
                          action.verb == Verb::await_termination_timed;
      if (!awaits || clients_.has_this_thread())
        P::fail({"admission", std::string("a valid call was refused: ") + error.what()});
    } else if (P::faults() == 0 && seen_.rejections == 0 && !was_refused_at_shutdown(action)) {
      P::fail({"admission", std::string("a call threw for no reason: ") + error.what()});
    }
  }

  void await_termination(Pool& target, Timeout timeout) {
    const Counted waiting(judge_.awaiting_termination);
    const detail::Instant start = seen_.quiet_now();
    if (target.await_termination(timeout)) {
      judge_.await_termination_succeeded();
    } else {
      seen_.judge_timeout(start, timeout, "terminates");
    }
  }

  void execute_all(Pool& pool, const Action& action) {
    const TaskList given = action.started();
    std::vector<Task> tasks;
    for (const std::uint32_t task : given) {
      judge_.call_begins(judge_.tasks[task]);
      tasks.emplace_back(TaskBody<true>(scripts_, task),
                         TaskOptions{seen_.scenario.tasks[task].priority(), tag_of(task)});
    }
    P::fence();
    const Accepted accepted = in_pool([&] { return pool.execute_all(std::move(tasks)); });
    expect<P>((accepted.count == given.size()) == !accepted.error, "admission",
              "execute_all did not say why it stopped");
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (i < accepted.count) {
        judge_.call_returned(judge_.tasks[given[i]]);
      } else {
        seen_.refuse(tag_of(given[i]), rejected);
      }
    }
  }

  void wait_idle(Pool& pool) {
    std::vector<std::uint32_t> covered;
    for (std::uint32_t task = 0; task < judge_.tasks.size(); ++task) {
      if (judge_.tasks[task].accepted != 0) covered.push_back(task);
    }
    P::fence();
    expect<P>(pool.wait_idle(), "waits-for-all", "wait_idle gave up, though it has no limit");
    P::fence();
    while (!covered.empty()) {
      const std::uint32_t index = covered.back();
      covered.pop_back();
      TaskRecord& task = judge_.tasks[index];
      task.said_to_be_over.set();
      expect<P>(task.running == 0, "waits-for-all", "wait_idle returned while a task was running");
      for (const Action& action : seen_.scenario.tasks[index].actions) {
        for (const std::uint32_t child : action.started()) {
          if (judge_.tasks[child].accepted != 0) covered.push_back(child);
        }
      }
    }
  }

  void destroy(std::shared_ptr<Pool> last, bool is_clients_own_action) {
    const bool must_wait = is_clients_own_action && last.use_count() == 1;
    last.reset();
    expect<P>(!must_wait || (seen_.workers == 0 && judge_.terminated_hooks != 0), "terminates",
              "the destructor returned before the pool's threads had ended");
  }

 private:
  /// These actions throw after a shutdown, with no call of the rejection handler.
  [[nodiscard]] bool was_refused_at_shutdown(const Action& action) const {
    if (action.verb != Verb::strand && action.verb != Verb::execute_when_room) return false;
    bool is_running = true;
    P::quietly([&] { is_running = seen_.core->control.load().is_running(); });
    return !is_running;
  }

  Observed<P>& seen_;
  Judge& judge_;
  TaskScripts& scripts_;
  const ClientThreads<P>& clients_;
};

}  // namespace lockstep::check
