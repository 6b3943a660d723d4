#include "check/scenario/scenario.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace lockstep::check {

TaskList Step::started() const {
  if (info(verb).operand == Operand::new_task) return {first};
  if (info(verb).operand == Operand::two_new_tasks) return {first, second};
  if (info(verb).operand == Operand::future_and_new_task) return {second};
  return {};
}

TaskList Step::referred() const {
  switch (info(verb).operand) {
    case Operand::future:
    case Operand::task:
    case Operand::future_and_new_task: return {first};
    case Operand::two_futures: return {first, second};
    default: return {};
  }
}

bool TaskSpec::has(Verb verb) const {
  return std::ranges::find(steps, verb, &Step::verb) != steps.end();
}

std::int32_t TaskSpec::priority() const {
  const auto step = std::ranges::find(steps, Verb::priority, &Step::verb);
  return step == steps.end() ? 0 : static_cast<std::int32_t>(step->first);
}

std::uint32_t TaskSpec::delay_ms() const {
  const auto step = std::ranges::find(steps, Verb::delay, &Step::verb);
  return step == steps.end() ? 10 : step->first;
}

Steps& Scenario::script(std::size_t index) {
  return const_cast<Steps&>(std::as_const(*this).script(index));
}

std::size_t Scenario::step_count() const {
  std::size_t count = 0;
  for (std::size_t i = 0; i < scripts(); ++i) count += script(i).size();
  return count;
}

std::string Scenario::text(const Step& step) const {
  const std::string_view verb = info(step.verb).name;
  switch (info(step.verb).operand) {
    case Operand::none: return std::string(verb);
    case Operand::two_futures:
    case Operand::future_and_new_task:
    case Operand::two_new_tasks:
      return fmt::format("{} {} {}", verb, tasks[step.first].name, tasks[step.second].name);
    case Operand::gate: return fmt::format("{} {}", verb, gates[step.first]);
    case Operand::size:
    case Operand::number: return fmt::format("{} {}", verb, step.first);
    case Operand::flag: return fmt::format("{} {}", verb, step.first != 0);
    default: return fmt::format("{} {}", verb, tasks[step.first].name);
  }
}

}  // namespace lockstep::check
