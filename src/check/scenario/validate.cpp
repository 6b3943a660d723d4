#include <fmt/format.h>

#include <algorithm>

#include "check/scenario/scenario.hpp"
#include "support/input_error.hpp"

namespace lockstep::check {
namespace {

void need(bool holds, std::string_view place, std::string_view cause) {
  if (!holds) throw InputError(fmt::format("{}: {}", place, cause));
}

void validate_pool(const PoolSpec& pool) {
  const std::string too_big = fmt::format("the limit is {}", limit::pool_size);
  need(pool.core <= limit::pool_size, "pool.core", too_big);
  need(pool.max <= limit::pool_size, "pool.max", too_big);
  need(pool.max >= 1, "pool.max", "must be at least 1");
  need(pool.core <= pool.max, "pool.core",
       fmt::format("core ({}) is above max ({})", pool.core, pool.max));
  need(!pool.allow_core_timeout || pool.keep_alive_ms > 0, "pool.allow_core_timeout",
       "needs a keep_alive_ms above 0");
  need(!pool.priority_queue || pool.queue != 0U, "pool.priority_queue",
       "a hand-off queue holds nothing to put in order");
  need(!pool.priority_queue || !pool.plain_queue, "pool.plain_queue",
       "the plain queue has no priorities");
  need(!pool.scheduled ||
           !(pool.queue || pool.priority_queue || pool.plain_queue || pool.grow_before_queueing),
       "pool.scheduled", "a scheduled pool has its own unbounded queue, and does not grow first");
  need(pool.scheduled || !(pool.periodic_after_shutdown || pool.drop_delayed_at_shutdown),
       "pool.scheduled", "must be true for a setting about timers");
  need(!pool.block_timeout_ms || pool.rejection == Policy::block, "pool.block_timeout_ms",
       "only applies when rejection is \"block\"");
}

void validate_name(const std::string& name) {
  const auto is_control = [](unsigned char c) { return c <= ' ' || c == 0x7F; };
  const std::string place = "the name " + in_quotes(name);
  need(name.size() <= limit::name_bytes, place,
       fmt::format("the limit is {} bytes", limit::name_bytes));
  need(!name.empty() && std::ranges::none_of(name, is_control), place,
       "a name is one word, with no control characters");
}

class ActionValidator {
 public:
  explicit ActionValidator(const Scenario& scenario)
      : scenario_(scenario), starts_(scenario.tasks.size()) {}

  void run() {
    // From the clients outwards, so that tasks which only start each other are never reached.
    for (std::size_t i = 0; i < scenario_.clients.size(); ++i) reached_.push_back(i);
    for (std::size_t next = 0; next < reached_.size();) visit(reached_[next++]);
    for (const Place& place : references_) check_reference(place);
    for (std::size_t task = 0; task < starts_.size(); ++task) {
      need(starts_[task].has_value(), "tasks." + scenario_.tasks[task].name, never_started(task));
    }
  }

 private:
  struct Place {
    std::size_t script;
    std::size_t index;
  };

  [[nodiscard]] const Action& action_at(Place at) const {
    return scenario_.script(at.script)[at.index];
  }

  [[nodiscard]] std::string text(Place at) const {
    const std::size_t clients = scenario_.clients.size();
    if (at.script < clients) return fmt::format("clients[{}][{}]", at.script, at.index);
    return fmt::format("tasks.{}[{}]", scenario_.tasks[at.script - clients].name, at.index);
  }

  void visit(std::size_t script) {
    for (Place at{script, 0}; at.index < scenario_.script(script).size(); ++at.index) {
      const Action& action = action_at(at);
      const VerbInfo& verb = info(action.verb);
      if (verb.task_only && script < scenario_.clients.size()) {
        need(false, text(at), fmt::format("\"{}\" is only for a task's body", verb.name));
      }
      if (verb.operand == Operand::size && action.first > limit::pool_size) {
        need(false, text(at), fmt::format("the limit is {}", limit::pool_size));
      }
      if (needs_scheduled_pool(action.verb) && !scenario_.pool.scheduled) {
        need(false, text(at), fmt::format("\"{}\" needs pool.scheduled", verb.name));
      }
      if (!action.referred().empty()) references_.push_back(at);
      for (const std::uint32_t task : action.started()) {
        if (const auto& earlier = starts_[task]) {
          need(false, text(at),
               fmt::format("task {} is executed twice; the other time is at {}",
                           in_quotes(scenario_.tasks[task].name), text(*earlier)));
        }
        starts_[task] = at;
        reached_.push_back(scenario_.clients.size() + task);
      }
    }
  }

  void check_reference(Place at) const {
    const Action& action = action_at(at);
    for (const std::uint32_t task : action.referred()) {
      const auto& start = starts_[task];
      if (!start) throw InputError(text(at) + ": " + never_started(task));
      const Verb how = action_at(*start).verb;
      need(can_refer(action.verb, how), text(at),
           fmt::format("\"{}\" needs a task from submit, but {} uses {}", info(action.verb).name,
                       text(*start), info(how).name));
    }
  }

  [[nodiscard]] std::string never_started(std::size_t task) const {
    if (starts_[task]) return "";
    std::vector<std::string_view> started;
    for (std::size_t i = 0; i < starts_.size() && started.size() < 20; ++i) {
      if (starts_[i]) started.emplace_back(scenario_.tasks[i].name);
    }
    return "no client leads to executing it: " +
           unknown("task", scenario_.tasks[task].name, started);
  }

  const Scenario& scenario_;
  std::vector<std::optional<Place>> starts_;
  std::vector<Place> references_;
  std::vector<std::size_t> reached_;
};

}  // namespace

void validate(const Scenario& scenario) {
  validate_pool(scenario.pool);
  need(!scenario.clients.empty(), "clients", "there must be at least one");
  need(scenario.clients.size() <= limit::clients, "clients",
       fmt::format("there are {}; the limit is {}", scenario.clients.size(), limit::clients));
  need(scenario.action_count() <= limit::actions, "clients and tasks",
       fmt::format("there are {} actions; the limit is {}", scenario.action_count(),
                   limit::actions));
  for (const TaskSpec& task : scenario.tasks) validate_name(task.name);
  for (const std::string& gate : scenario.gates) validate_name(gate);
  ActionValidator(scenario).run();
}

}  // namespace lockstep::check
