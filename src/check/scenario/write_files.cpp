#include "check/scenario/files.hpp"
#include "engine/sim/pool_events.hpp"

namespace lockstep::check {
namespace {

JsonValue pool_json(const PoolSpec& pool) {
  const PoolSpec usual;
  JsonValue json = JsonValue::object().add("core", pool.core).add("max", pool.max);
  if (pool.queue) json.add("queue", *pool.queue);
  if (pool.keep_alive_ms != usual.keep_alive_ms) json.add("keep_alive_ms", pool.keep_alive_ms);
  if (pool.rejection != usual.rejection) {
    json.add("rejection", policy_names[static_cast<std::size_t>(pool.rejection)]);
  }
  if (pool.block_timeout_ms) json.add("block_timeout_ms", *pool.block_timeout_ms);
  for (const auto& [name, flag] : pool_flags) {
    if (pool.*flag) json.add(name, true);
  }
  return json;
}

JsonValue steps_json(const Scenario& scenario, const Steps& steps) {
  JsonValue json = JsonValue::list();
  for (const Step& step : steps) json.add(scenario.text(step));
  return json;
}

JsonValue turn_json(const kernel::Turn& turn) {
  JsonValue json = JsonValue::object().add("thread", turn.thread);
  if (turn.wake != kernel::Wake::ready)
    json.add("wake", wake_names[static_cast<std::size_t>(turn.wake)]);
  if (turn.ordinal != 0)
    json.add("event", sim::detail::anchor_names.at(turn.event)).add("ordinal", turn.ordinal);
  if (turn.steps != kernel::Turn::until_blocked) json.add("steps", turn.steps);
  return json;
}

}  // namespace

JsonValue as_json(const Scenario& scenario) {
  JsonValue json = JsonValue::object().add("pool", pool_json(scenario.pool));
  if (scenario.failing_thread_starts != 0)
    json.add("failing_thread_starts", scenario.failing_thread_starts);
  if (scenario.failing_allocations != 0)
    json.add("failing_allocations", scenario.failing_allocations);
  JsonValue clients = JsonValue::list();
  for (const Steps& steps : scenario.clients) clients.add(steps_json(scenario, steps));
  json.add("clients", clients);
  JsonValue tasks = JsonValue::object();
  bool any_has_steps = false;
  for (const TaskSpec& task : scenario.tasks) {
    if (task.steps.empty()) continue;
    tasks.add(task.name, steps_json(scenario, task.steps));
    any_has_steps = true;
  }
  if (any_has_steps) json.add("tasks", tasks);
  return json;
}

std::string to_json(const Scenario& scenario) { return as_json(scenario).text(1); }

std::string to_json(const SavedRun& run) {
  const kernel::Schedule& schedule = run.recording.schedule;
  JsonValue turns = JsonValue::list();
  for (const kernel::Turn& turn : schedule.turns) turns.add(turn_json(turn));
  JsonValue picks = JsonValue::list();
  for (const std::uint32_t pick : schedule.picks) picks.add(pick);

  JsonValue json = JsonValue::object().add("version", format_version);
  if (!run.bug.empty()) json.add("bug", run.bug);
  if (!run.promise.empty()) json.add("promise", run.promise);
  json.add("scenario", as_json(run.scenario))
      .add("clock", clock_names[static_cast<std::size_t>(schedule.clock)]);
  if (schedule.is_systematic) json.add("systematic", true);
  json.add("schedule", turns).add("picks", picks).add("fingerprint", run.recording.fingerprint);
  return json.text(1) + '\n';
}

}  // namespace lockstep::check
