#include "conform/record.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lockstep::conform {
namespace {

using check::Policy;

void require_none(const std::optional<model::Breach>& breach) {
  if (breach) throw Mismatch{breach->promise + ": " + breach->sentence};
}

}  // namespace

void Record::called(const std::string& thread, const Words& command) {
  const std::string& verb = command[0];
  if (verb == "execute" || verb == "submit") {
    tasks_[command[1]].caller = thread;
    tasks_[command[1]].after_shutdown = shutdown_returned_;
  } else if (verb == "cancel") {
    tasks_[command[1]].stop_allowed = true;
  } else if (verb == "set_max") {
    ceiling_ = std::max<std::int64_t>(ceiling_, std::stoi(command[1]));
    sizes_changed_ = true;
  } else if (verb == "stopped" && running_.contains(thread)) {
    must_see_stop_[thread] = stop_returned_ || tasks_[running_[thread]].stop_due;
  }
  shutdown_begun_ = shutdown_begun_ || verb.starts_with("shutdown");
  stop_begun_ = stop_begun_ || verb == "shutdown_now";
}

void Record::returned(const std::string& thread, const Words& command, const Words& result) {
  const std::string& verb = command[0];
  const bool yes = result[0] == "yes";
  if (verb == "execute" || verb == "submit") admitted(command[1], command, result[0]);
  if (verb == "remove" && yes) refuse(command[1]);
  if (verb == "cancel" && yes) tasks_[command[1]].fate.excused = tasks_[command[1]].stop_due = true;
  if (verb == "stopped" && running_.contains(thread)) check_stop(thread, yes);
  if (verb == "shutdown_now") {
    std::for_each(result.begin() + 1, result.end(), [this](const auto& name) { refuse(name); });
    stop_returned_ = true;
  }
  shutdown_returned_ = shutdown_returned_ || verb.starts_with("shutdown");
  if (verb == "await_termination" && has_hooks_ && terminated_hooks_ == 0) {
    require_none({{"terminates", "await_termination returned before the terminated hook ran"}});
  }
}

void Record::admitted(const std::string& name, const Words& command, const std::string& result) {
  Task& task = tasks_[name];
  task.caller.clear();
  const bool ran_in_caller = task.fate.runs > 0 && !task.on_worker;
  if (result != "ok" && !ran_in_caller) refuse(name);
  if (result != "ok") return;
  task.accepted = true;
  task.has_future = command[0] == "submit";
  // These policies drop a task and tell nobody.
  const bool may_drop = pool_.rejection == Policy::discard ||
                        pool_.rejection == Policy::discard_oldest ||
                        (pool_.rejection == Policy::caller_runs && shutdown_begun_);
  task.fate.excused = task.fate.excused || may_drop;
  if (!task.after_shutdown) return;
  if (!may_drop || task.fate.runs > 0) {
    require_none({{"admission", "task " + name + " was accepted after shutdown had returned"}});
  }
  refuse(name);
}

void Record::refuse(const std::string& name) {
  tasks_[name].fate.refused = true;
  require_none(judge(tasks_[name].fate, name));
}

void Record::arrived(const std::string& thread, const Words& point) {
  const std::string& where = point[0];
  if (where == "before" || where == "run" || where == "after" || where == "terminated") {
    hooks.push_back(fmt::format("{}", fmt::join(point, " ")));
  }
  if (where == "start") ++threads;
  if (where == "exit") --threads;
  if (where == "failed") refuse(point[1]);
  if (where == "run") begin(thread, point[1]);
  if (where == "terminated") ++terminated_hooks_;
  if (terminated_hooks_ > 1) require_none({{"terminates", "the terminated hook ran twice"}});
  if (terminated_hooks_ > 0 && !running_.empty()) {
    require_none({{"quiet-end", "a task is running, though the terminated hook has begun"}});
  }
}

void Record::begin(const std::string& thread, const std::string& name) {
  if (!tasks_.contains(name))
    Link::refuse({"at", thread, "run", name}, "it was given no such task");
  Task& task = tasks_[name];
  ran.push_back(name);
  ++task.fate.runs;
  require_none(judge(task.fate, name));
  task.on_worker = task.caller != thread;
  if (task.on_worker) running_[thread] = name;
  if (std::ssize(running_) > ceiling_) {
    require_none({{"bounded", "more tasks run at once than the maximum size allows"}});
  }
}

void Record::left(const Words& point, const std::string& answer) {
  if (point[0] == "before" && answer == "throw") refuse(point[1]);
  if (point[0] != "run") return;
  std::erase_if(running_, [&](const auto& entry) { return entry.second == point[1]; });
}

void Record::check_stop(const std::string& thread, bool seen) {
  const std::string& name = running_[thread];
  if (must_see_stop_[thread] && !seen) {
    require_none(
        {{"interrupts", "task " + name + " sees no stop request, though one has been made"}});
  }
  if (seen && !stop_begun_ && !tasks_[name].stop_allowed) {
    require_none({{"interrupts", "task " + name + " sees a stop request that nobody made of it"}});
  }
}

std::optional<model::Breach> Record::judge_rest(const Counters& counters) const {
  const bool terminated = counters.state == "terminated";
  const int run_state = terminated        ? model::terminated
                        : shutdown_begun_ ? model::shutdown
                                          : model::running;
  // No case waits out the keep-alive here, so every worker counts as a core one.
  auto breach =
      judge(model::Rest{.run_state = run_state,
                        .queued = counters.queued,
                        .workers = counters.size,
                        .in_task = std::ssize(running_),
                        .core = ceiling_,
                        .max = pool_.max,
                        .ceiling = ceiling_,
                        .grows_first = pool_.grow_before_queueing && !sizes_changed_,
                        .terminated_hooks = has_hooks_ ? terminated_hooks_ : int{terminated}});
  if (breach) return breach;
  std::int64_t places = counters.queued;
  for (const auto& [name, task] : tasks_) {
    model::Fate fate = task.fate;
    fate.over = task.accepted;
    if ((breach = judge(fate, name)) && places-- == 0) return breach;
  }
  return std::nullopt;
}

void Record::judge_end() const { require_none(judge_rest({"terminated"})); }

bool Record::was_accepted(const std::string& task) const {
  return tasks_.contains(task) && tasks_.at(task).accepted;
}

Words Record::futures() const {
  Words names;
  for (const auto& [name, task] : tasks_) {
    if (task.has_future) names.push_back(name);
  }
  return names;
}

}  // namespace lockstep::conform
