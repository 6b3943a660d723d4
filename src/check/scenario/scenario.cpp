#include "check/scenario/scenario.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lockstep::check {

TaskList Action::started() const {
  if (info(verb).operand == Operand::new_task) return {first};
  if (info(verb).operand == Operand::two_new_tasks) return {first, second};
  if (info(verb).operand == Operand::future_and_new_task) return {second};
  return {};
}

TaskList Action::referred() const {
  switch (info(verb).operand) {
    case Operand::future:
    case Operand::task:
    case Operand::future_and_new_task: return {first};
    case Operand::two_futures: return {first, second};
    default: return {};
  }
}

bool TaskSpec::has(Verb verb) const {
  return std::ranges::find(actions, verb, &Action::verb) != actions.end();
}

std::int32_t TaskSpec::priority() const {
  const auto action = std::ranges::find(actions, Verb::priority, &Action::verb);
  return action == actions.end() ? 0 : static_cast<std::int32_t>(action->first);
}

std::uint32_t TaskSpec::delay_ms() const {
  const auto action = std::ranges::find(actions, Verb::delay, &Action::verb);
  return action == actions.end() ? 10 : action->first;
}

Actions& Scenario::script(std::size_t index) {
  return const_cast<Actions&>(std::as_const(*this).script(index));
}

std::size_t Scenario::action_count() const {
  std::size_t count = 0;
  for (std::size_t i = 0; i < scripts(); ++i) count += script(i).size();
  return count;
}

std::string Scenario::text(const Action& action) const {
  const std::string_view verb = info(action.verb).name;
  switch (info(action.verb).operand) {
    case Operand::none: return std::string(verb);
    case Operand::two_futures:
    case Operand::future_and_new_task:
    case Operand::two_new_tasks:
      return fmt::format("{} {} {}", verb, tasks[action.first].name, tasks[action.second].name);
    case Operand::gate: return fmt::format("{} {}", verb, gates[action.first]);
    case Operand::size:
    case Operand::number: return fmt::format("{} {}", verb, action.first);
    case Operand::flag: return fmt::format("{} {}", verb, action.first != 0);
    default: return fmt::format("{} {}", verb, tasks[action.first].name);
  }
}

}  // namespace lockstep::check
