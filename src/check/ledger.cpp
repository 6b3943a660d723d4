#include "check/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lockstep/run_state.hpp"

namespace lockstep::check {

using model::Breach;

Ledger::Ledger(const Scenario& scenario)
    : tasks(scenario.tasks.size()),
      position(scenario.scripts()),
      scenario_(scenario),
      ceiling_(static_cast<int>(scenario.pool.max)),
      lowest_core_(scenario.pool.allow_core_timeout ? 0 : static_cast<int>(scenario.pool.core)) {
  for (std::size_t i = 0; i < scenario.scripts(); ++i) {
    for (const Step& step : scenario.script(i)) {
      const auto number = static_cast<int>(step.first);
      if (step.verb == Verb::set_max) ceiling_ = std::max(ceiling_, number);
      if (step.verb == Verb::set_core) lowest_core_ = std::min(lowest_core_, number);
      if (step.verb == Verb::allow_core_timeout && number != 0) lowest_core_ = 0;
    }
  }
}

std::optional<Breach> Ledger::judge(Snapshot snapshot, bool starts_failed) const {
  model::Rest& rest = snapshot.rest;
  rest.workers = workers;
  rest.in_task = in_task;
  rest.ceiling = ceiling_;
  rest.floor = starts_failed ? 0 : std::min<int>(lowest_core_, peak_count);
  rest.grows_first = scenario_.pool.grow_before_queueing && !starts_failed;
  rest.terminated_hooks = terminated_hooks;
  rest.awaiting_termination = awaiting_termination;
  if (auto breach = model::judge(rest)) return breach;

  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const TaskRecord& task = tasks[i];
    const bool over =
        task.destroyed != 0 ||
        (task.created != 0 && rest.run_state == model::terminated && task.turned_away == 0);
    const model::Fate fate{task.runs, task.refusal != not_refused, task.excused != 0, over};
    if (auto breach = model::judge(fate, scenario_.tasks[i].name)) return breach;
  }
  if (awaiting_room > 0 && (rest.run_state != model::running || has_room(rest))) {
    return Breach{"admission",
                  "a caller waits for room, though there is room or the pool is shut down"};
  }
  const bool counters_agree = snapshot.pool_size == workers && snapshot.active_count == in_task &&
                              snapshot.completed == hooked - in_task;
  if (counters_agree) return std::nullopt;
  return Breach{
      "bounded",
      fmt::format(
          "the pool counts {} workers, {} active and {} completed, but there are {}, {} and {}",
          snapshot.pool_size, snapshot.active_count, snapshot.completed, rest.workers, rest.in_task,
          hooked - in_task)};
}

bool Ledger::has_room(const model::Rest& rest) const {
  return rest.workers < rest.max || rest.workers > rest.in_task || !scenario_.pool.queue ||
         std::cmp_less(rest.queued, *scenario_.pool.queue);
}

const Step* Ledger::current_step(std::size_t script) const {
  const int at = position[script];
  return at == 0 ? nullptr : &scenario_.script(script)[static_cast<std::size_t>(at - 1)];
}

std::string Ledger::waits() const {
  std::string text;
  const std::size_t clients = scenario_.clients.size();
  for (std::size_t i = 0; i < position.size(); ++i) {
    const Step* step = current_step(i);
    if (step == nullptr) continue;
    if (!text.empty()) text += ", ";
    text += i < clients ? "client " + std::to_string(i + 1)
                        : "task " + scenario_.tasks[i - clients].name;
    text += " waits at \"" + scenario_.text(*step) + '"';
  }
  return text;
}

std::string Ledger::outcome(int run_state) const {
  constexpr std::array refusals{"pending", "rejected", "taken-back", "failed"};
  std::string text;
  for (const TaskRecord& task : tasks) {
    text += task.runs > 0 ? "ran" : refusals[static_cast<std::size_t>(int{task.refusal})];
    text += ' ';
  }
  return fmt::format("{}{} {}", text, to_string(static_cast<RunState>(run_state)), int{workers});
}

}  // namespace lockstep::check
