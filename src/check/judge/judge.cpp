#include "check/judge/judge.hpp"

#include <fmt/format.h>

#include <utility>

#include "lockstep/run_state.hpp"

namespace lockstep::check {

using model::Breach;

Judge::Judge(const PoolSpec& pool, Report report) : pool_(pool), report_(std::move(report)) {
  allow_max(static_cast<int>(pool.max));
}

TaskRecord& Judge::add_task(std::string name) {
  tasks.emplace_back().name = std::move(name);
  return tasks.back();
}

void Judge::call_begins(TaskRecord& task) const { task.after_shutdown.set(shutdown_returned); }

void Judge::call_returned(TaskRecord& task) const {
  if (task.turned_away != 0) return;
  task.accepted.set();
  if (task.after_shutdown != 0) {
    report_({"admission", "task " + task.name + " was accepted after shutdown had returned"});
  }
}

void Judge::refuse(TaskRecord& task, Refusal how) const {
  if (is_periodic(task.start.verb) && how != rejected) return;  // That only ends its later runs.
  if (is_group(task.start.verb)) {
    task.fetch_dropped.set();
    return;
  }
  task.refusal.set(how);
  judge_fate(task);
}

void Judge::worker_takes(TaskRecord* task) {
  if (task != nullptr) task->given_to_worker.set();
  if (terminated_hooks > 0) report_({"quiet-end", "a task began after the pool terminated"});
  if (in_task.add() > ceiling_) {
    report_({"bounded", "more tasks run at once than the maximum size allows"});
  }
}

void Judge::task_runs(TaskRecord& task) const {
  task.runs.add();
  if (task.said_to_be_over != 0)
    report_({"waits-for-all", "wait_idle returned before task " + task.name + " had begun"});
  judge_fate(task);
}

void Judge::judge_fate(const TaskRecord& task) const {
  if (const auto breach = model::judge({task.runs, task.refusal != not_refused}, task.name))
    report_(*breach);
}

bool Judge::stop_is_due(const TaskRecord& task) const {
  if (is_continuation(task.start.verb)) return false;  // It has no stop token.
  if (is_group(task.start.verb)) return stop_returned != 0 || task.stop_due != 0;
  return (stop_returned != 0 && task.given_to_worker != 0) || task.stop_due != 0;
}

void Judge::stop_was_read(const TaskRecord& task, bool due, bool seen) const {
  if (due && !seen) {
    report_(
        {"interrupts", "task " + task.name + " sees no stop request, though one has been made"});
  }
  if (seen && stop_begun == 0 && task.stop_allowed == 0) {
    report_({"interrupts", "task " + task.name + " sees a stop request that nobody made of it"});
  }
}

void Judge::terminated_hook_runs() {
  if (terminated_hooks.add() > 1) report_({"terminates", "the terminated hook ran twice"});
  if (in_task > 0) report_({"quiet-end", "the terminated hook ran while a task was running"});
}

void Judge::await_termination_succeeded() const {
  if (terminated_hooks == 0) {
    report_({"terminates", "await_termination returned true before the terminated hook ran"});
  }
}

std::optional<Breach> Judge::at_rest(model::Rest rest, std::int64_t turns) const {
  rest.in_task = in_task;
  rest.ceiling = ceiling_;
  rest.awaiting_termination = awaiting_termination;
  if (auto breach = model::judge(rest)) return breach;

  std::int64_t places_in_queue = rest.queued;
  for (const TaskRecord& task : tasks) {
    model::Fate fate{task.runs, task.refusal != not_refused, task.excused != 0};
    fate.over = task.destroyed != 0 ||
                (task.created != 0 && rest.run_state == model::terminated && task.turned_away == 0);
    // An accepted task with no fate yet can only be in the queue.
    const bool is_waiting = task.accepted != 0 && fate.runs == 0 && !fate.refused && !fate.excused;
    if (is_waiting && places_in_queue-- <= 0) fate.over = true;
    if (auto breach = model::judge(fate, task.name)) return breach;
  }
  rest.queued -= turns;
  if (awaiting_room > 0 && (rest.run_state != model::running || has_room(rest))) {
    return Breach{"admission",
                  "a caller waits for room, though there is room or the pool is shut down"};
  }
  if (workers_awaiting_room > 0 && workers_awaiting_room >= rest.workers)
    return Breach{"admission", "every worker waits for room, which only a worker can make"};
  return std::nullopt;
}

bool Judge::has_room(const model::Rest& rest) const {
  return rest.workers < rest.max || rest.workers > rest.in_task || !pool_.queue ||
         std::cmp_less(rest.queued, *pool_.queue);
}

std::string Judge::outcome(int run_state, int workers) const {
  constexpr std::array refusals{"pending", "rejected", "taken-back", "failed"};
  std::string text;
  for (const TaskRecord& task : tasks) {
    text += task.runs > 0 ? "ran" : refusals[static_cast<std::size_t>(int{task.refusal})];
    text += ' ';
  }
  return fmt::format("{}{} {}", text, to_string(static_cast<RunState>(run_state)), workers);
}

}  // namespace lockstep::check
