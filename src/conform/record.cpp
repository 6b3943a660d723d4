#include "conform/record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace lockstep::conform {
namespace {

using check::Policy;

[[noreturn]] void mismatch(const model::Breach& breach) {
  throw Mismatch{breach.sentence, breach.promise};
}

}  // namespace

Counters Counters::from(const Words& result) {
  return {result[0], std::stoll(result[1]), std::stoll(result[2]), std::stoll(result[3]),
          std::stoll(result[4])};
}

std::string Counters::text() const {
  return fmt::format("{}, size {}, queued {}, largest {}, completed {}", state, size, queued,
                     largest, completed);
}

void Record::require_known(const Words& line, const std::string& name) const {
  if (!tasks_.contains(name)) Link::refuse(line, "it was given no such task");
}

void Record::judge_state(const std::string& thread, const std::string& state) {
  const Words states{"running", "stopping", "terminated"};
  const std::ptrdiff_t now = std::ranges::find(states, state) - states.begin();
  if (now < progress_when_asked_[thread]) mismatch({"monotone", "the state went back to " + state});
  if (now > 0 && !shutdown_begun_)
    mismatch({"monotone", "the pool is " + state + ", and nobody shut it down"});
  if (state == "terminated" && judge_.in_task > 0)
    mismatch({"quiet-end", "the pool has terminated while a task runs"});
  progress_ = std::max(progress_, now);
}

Record::Record(const check::PoolSpec& pool, bool has_hooks)
    : pool_(pool), has_hooks_(has_hooks), judge_(pool, mismatch) {}

Record::Task& Record::task(const std::string& name) {
  const auto found = tasks_.find(name);
  if (found != tasks_.end()) return found->second;
  return tasks_.emplace(name, Task{judge_.add_task(name)}).first->second;
}

void Record::called(const std::string& thread, const Words& command) {
  const std::string& verb = command[0];
  if (verb == "execute" || verb == "submit") {
    task(command[1]).caller = thread;
    judge_.call_begins(task(command[1]).record);
  } else if (verb == "counters") {
    progress_when_asked_[thread] = progress_;
  } else if (verb == "cancel") {
    task(command[1]).record.stop_allowed.set();
  } else if (verb == "set_max") {
    judge_.allow_max(std::stoi(command[1]));
    sizes_changed_ = true;
  } else if (verb == "set_core") {
    core_being_set_[thread] = std::stoi(command[1]);
  } else if (verb == "stopped" && running_.contains(thread)) {
    must_see_stop_[thread] = judge_.stop_is_due(task(running_[thread]).record);
  }
  shutdown_begun_ = shutdown_begun_ || verb.starts_with("shutdown");
  if (verb == "shutdown_now") judge_.stop_begun.set();
}

void Record::returned(const std::string& thread, const Words& command, const Words& result) {
  const std::string& verb = command[0];
  const bool yes = result[0] == "yes";
  if (verb == "execute" || verb == "submit") admitted(task(command[1]), verb, result[0]);
  if (verb == "set_core") {
    if (result[0] == "ok") allow_core_above_max(core_being_set_[thread]);
    core_being_set_.erase(thread);
  }
  if (verb == "remove" && yes) refuse(command[1], check::taken_back);
  if (verb == "cancel" && yes) {
    task(command[1]).record.excused.set();
    task(command[1]).record.stop_due.set();
  }
  if (verb == "stopped" && running_.contains(thread)) {
    judge_.stop_was_read(task(running_[thread]).record, must_see_stop_[thread], yes);
  }
  if (verb == "shutdown_now") {
    for (std::size_t i = 1; i < result.size(); ++i) {
      require_known(result, result[i]);
      refuse(result[i], check::taken_back);
    }
    judge_.stop_returned.set();
  }
  if (verb.starts_with("shutdown")) {
    judge_.shutdown_returned.set();
    progress_ = std::max<std::ptrdiff_t>(progress_, 1);
  }
  if (verb == "counters") judge_state(thread, result[0]);
  if (verb == "await_termination") {
    if (has_hooks_) judge_.await_termination_succeeded();
    if (!shutdown_begun_ || judge_.in_task > 0 || in_terminated_hook_)
      mismatch({"terminates", "await_termination returned before the pool had terminated"});
    progress_ = 2;
  }
}

void Record::allow_core_above_max(int core) {
  if (core <= judge_.ceiling()) return;
  judge_.allow_max(core);
  sizes_changed_ = true;
}

void Record::admitted(Task& given, const std::string& verb, const std::string& result) {
  check::TaskRecord& record = given.record;
  given.caller.clear();
  const bool ran_in_caller = record.runs > 0 && record.given_to_worker == 0;
  if (result != "ok" && !ran_in_caller) judge_.refuse(record, check::rejected);
  if (result != "ok") return;
  given.has_future = verb == "submit";
  given.has_handle = true;
  // These policies drop a task and tell nobody.
  const bool may_drop = pool_.rejection == Policy::discard ||
                        pool_.rejection == Policy::discard_oldest ||
                        (pool_.rejection == Policy::caller_runs && shutdown_begun_);
  if (may_drop) record.excused.set();
  if (may_drop && record.after_shutdown != 0 && record.runs == 0) {
    judge_.refuse(record, check::rejected);
  } else {
    judge_.call_returned(record);
  }
}

void Record::refuse(const std::string& name, check::Refusal how) {
  judge_.refuse(task(name).record, how);
}

void Record::arrived(const std::string& thread, const Words& point) {
  const std::string& where = point[0];
  points.insert(where);
  if (point.size() == 2 && where != "wait")
    require_known({"at", thread, where, point[1]}, point[1]);
  if (where == "before" || where == "run" || where == "after" || where == "terminated") {
    hooks.push_back(fmt::format("{}", fmt::join(point, " ")));
  }
  if (where == "start") ++threads, ++threads_started;
  if (where == "exit") --threads;
  if (where == "failed") refuse(point[1], check::failed);
  if (where == "run") begin(thread, point[1]);
  if (where == "terminated") {
    in_terminated_hook_ = true;
    judge_.terminated_hook_runs();
  }
}

void Record::begin(const std::string& thread, const std::string& name) {
  ran.push_back(name);
  judge_.task_runs(task(name).record);
  if (task(name).caller == thread) return;
  running_[thread] = name;
  // A worker that a setter starts may begin before that call returns.
  for (const auto& [setter, core] : core_being_set_) {
    if (judge_.in_task >= judge_.ceiling()) allow_core_above_max(core);
  }
  judge_.worker_takes(&task(name).record);
}

void Record::left(const Words& point, const std::string& answer) {
  if (point[0] == "terminated") in_terminated_hook_ = false;
  if (point[0] == "before" && answer == "throw") refuse(point[1], check::failed);
  const auto runs_it = [&](const auto& entry) { return entry.second == point[1]; };
  if (point[0] == "run" && std::erase_if(running_, runs_it) != 0) judge_.worker_finishes();
}

std::optional<model::Breach> Record::judge_rest(const Counters& counters,
                                                const ScheduledRest& known) {
  const bool terminated = counters.state == "terminated";
  const int run_state = terminated        ? model::terminated
                        : shutdown_begun_ ? model::shutdown
                                          : model::running;
  const bool knows_room = !sizes_changed_ || shutdown_begun_;
  judge_.awaiting_termination.set(known.awaiting_termination);
  judge_.awaiting_room.set(knows_room ? known.awaiting_room : 0);
  judge_.workers_awaiting_room.set(known.workers_awaiting_room);
  // On real threads no case waits out the keep-alive here, so every worker counts as a core one.
  return judge_.at_rest(
      {.run_state = run_state,
       .queued = counters.queued,
       .workers = counters.size,
       .core = known.highest_core.value_or(judge_.ceiling()),
       .max = judge_.ceiling(),
       .floor = known.floor,
       .core_times_out = known.highest_core && pool_.allow_core_timeout,
       .grows_first = pool_.grow_before_queueing && !sizes_changed_ && !known.a_start_failed,
       .terminated_hooks = has_hooks_ ? int{judge_.terminated_hooks} : int{terminated},
       .timeouts_pending = known.timeouts_pending});
}

void Record::judge_end() {
  if (const auto breach = judge_rest({"terminated"})) mismatch(*breach);
}

void Record::future_is_done(const std::string& name) {
  const check::TaskRecord& record = task(name).record;
  if (record.runs == 0 && record.refusal == check::not_refused) refuse(name, check::failed);
}

bool Record::was_accepted(const std::string& name) const {
  return tasks_.contains(name) && tasks_.at(name).has_handle;
}

Words Record::futures() const {
  Words names;
  for (const auto& [name, given] : tasks_) {
    if (given.has_future) names.push_back(name);
  }
  return names;
}

}  // namespace lockstep::conform
