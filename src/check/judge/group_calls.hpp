// Makes and judges the calls that split work and wait for it: groups and `parallel_for`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "check/judge/observed.hpp"
#include "check/parts/task_body.hpp"
#include "lockstep/parallel_for.hpp"

namespace lockstep::check {

template <TestPlatform P>
class GroupCalls {
  using Pool = Observed<P>::Pool;
  using Subtasks = std::vector<TaskRecord*>;

 public:
  GroupCalls(Observed<P>& seen, TaskScripts& scripts)
      : seen_(seen), judge_(seen.judge), scripts_(scripts) {}

  /// `stop` is the token of the task that performs the action.
  void run_group(Pool& pool, const Action& action, const std::stop_token& stop) {
    std::optional<BasicTaskGroup<P>> group(
        std::in_place, pool,
        action.verb == Verb::group_until_error ? OnError::cancel : OnError::go_on);
    Subtasks given;
    Subtasks nested;
    give_subtasks(*group, action, given, nested);
    if (action.verb == Verb::group_cancelled) {
      group->cancel();
      for (TaskRecord* task : given) task->stop_due.set();
    }
    bool is_over = true;
    const auto threw = [&](const auto& wait) {
      return detail::attempt([&] { is_over = wait(); }) != nullptr;
    };
    bool wait_threw = threw([&] {
      if (action.verb == Verb::group_timed) return wait_timed(*group, given);
      return group->wait(action.verb == Verb::group_or_stop ? stop : std::stop_token());
    });
    if (!is_over && action.verb == Verb::group_or_stop) {
      expect<P>(stop.stop_requested(), "interrupts", "a wait was stopped, and nobody had asked");
      group.reset();
      wait_threw = any_threw(given);
      if (wait_threw) seen_.errors_to_report.add();
    } else if (!is_over) {
      wait_threw = threw([&] { return group->wait(); });
    }
    given.insert(given.end(), nested.begin(), nested.end());
    const bool was_cancelled = action.verb == Verb::group_cancelled ||
                               (action.verb == Verb::group_until_error && wait_threw);
    for (const TaskRecord* task : given) {
      expect<P>((task->runs == 1 || was_cancelled) && task->destroyed != 0, "waits-for-all",
                "a group's wait returned before its subtask had ended");
    }
    expect<P>(wait_threw == any_threw(given), "waits-for-all",
              "a group's wait did not throw exactly if a subtask had");
  }

  /// `is_on_client` is false on a worker, which may have to help for want of any other.
  void subtask_runs(const TaskRecord& task, bool is_on_client) {
    if (task.in_timed_wait == 0 || task.running_thread != task.calling_thread || !is_on_client)
      return;
    P::quietly([&] {
      expect<P>(!seen_.worker_could_fetch(task), "waits-for-all",
                "a wait with a time limit began a subtask that a worker could have run");
    });
  }

  /// The two tasks are its two items.
  void run_in_parallel(Pool& pool, const Action& action) {
    const TaskList items = action.started();
    const bool threw =
        detail::attempt([&] {
          parallel_for(pool, 0, items.size(), [&](std::size_t i) { scripts_.run(items[i], {}); });
        }) != nullptr;
    const TaskRecord& first = judge_.tasks[action.first];
    const TaskRecord& second = judge_.tasks[action.second];
    expect<P>(first.running + second.running == 0 &&
                  threw == (first.returned + second.returned != 2) &&
                  (!threw || first.runs + second.runs > first.returned + second.returned),
              "waits-for-all", "parallel_for did not end with its items, or with their error");
  }

 private:
  /// For `group_nested` the first subtask gives the second, and so it is what writes to `nested`.
  void give_subtasks(BasicTaskGroup<P>& group, const Action& action, Subtasks& given,
                     Subtasks& nested) {
    for (const std::uint32_t task : action.started()) {
      TaskRecord& record = judge_.tasks[task];
      record.excused.set();  // It may outlast the pool. The wait judges it.
      record.calling_thread.set(static_cast<int>(P::self()));
      if (is_limited_group(action.verb) || may_cancel_group(action.verb)) record.stop_allowed.set();
    }
    const auto give_second = [this, &group, task = action.second](Subtasks& list) {
      give(group, task, TaskBody<true>(scripts_, task), list);
    };
    TaskBody<true> first(scripts_, action.first);
    if (action.verb != Verb::group_nested) {
      give(group, action.first, std::move(first), given);
      give_second(given);
      return;
    }
    auto give_and_run = [give_second, &nested,
                         first = std::move(first)](const std::stop_token& stop) mutable {
      const NotInPool ours;
      give_second(nested);
      first(stop);
    };
    give(group, action.first, std::move(give_and_run), given);
  }

  template <class Body>
  void give(BasicTaskGroup<P>& group, std::uint32_t task, Body body, Subtasks& given) {
    Task subtask(std::move(body), {seen_.scenario.tasks[task].priority(), tag_of(task)});
    if (!detail::attempt([&] { in_pool([&] { group.run(std::move(subtask)); }); }))
      given.push_back(&judge_.tasks[task]);
  }

  bool wait_timed(BasicTaskGroup<P>& group, const Subtasks& given) {
    const detail::Instant start = seen_.quiet_now();
    for (TaskRecord* task : given) task->in_timed_wait.set();
    const bool is_over = group.wait(patience);
    bool helped = false;
    for (TaskRecord* task : given) {
      task->in_timed_wait.set(0);
      helped = helped || (task->runs != 0 && task->running_thread == task->calling_thread);
    }
    if (!is_over && !helped) seen_.judge_timeout(start, patience, "waits-for-all");
    return is_over;
  }

  static bool any_threw(const Subtasks& given) {
    return std::ranges::any_of(given, [](const TaskRecord* task) { return task->has_thrown(); });
  }

  Observed<P>& seen_;
  Judge& judge_;
  TaskScripts& scripts_;
};

}  // namespace lockstep::check
