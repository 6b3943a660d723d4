#include "check/scenario/files.hpp"
#include "engine/sim/pool_events.hpp"
#include "support/json.hpp"

namespace lockstep::check {
namespace {

Json pool_json(const PoolSpec& pool) {
  const PoolSpec usual;
  Json json{{"core", pool.core}, {"max", pool.max}};
  if (pool.queue) json["queue"] = *pool.queue;
  if (pool.keep_alive_ms != usual.keep_alive_ms) json["keep_alive_ms"] = pool.keep_alive_ms;
  if (pool.rejection != usual.rejection) {
    json["rejection"] = policy_names[static_cast<std::size_t>(pool.rejection)];
  }
  if (pool.block_timeout_ms) json["block_timeout_ms"] = *pool.block_timeout_ms;
  for (const auto& [name, flag] : pool_flags) {
    if (pool.*flag) json[name] = true;
  }
  return json;
}

Json actions_json(const Scenario& scenario, const Actions& actions) {
  Json json = Json::array();
  for (const Action& action : actions) json.push_back(scenario.text(action));
  return json;
}

Json turn_json(const kernel::Turn& turn) {
  Json json{{"thread", turn.thread}};
  if (turn.wake != kernel::Wake::ready)
    json["wake"] = wake_names[static_cast<std::size_t>(turn.wake)];
  if (turn.ordinal != 0)
    json.update({{"event", sim::detail::anchor_names.at(turn.event)}, {"ordinal", turn.ordinal}});
  if (turn.steps != kernel::Turn::until_blocked) json["steps"] = turn.steps;
  return json;
}

}  // namespace

Json as_json(const Scenario& scenario) {
  Json json{{"pool", pool_json(scenario.pool)}};
  if (scenario.failing_thread_starts != 0)
    json["failing_thread_starts"] = scenario.failing_thread_starts;
  if (scenario.failing_allocations != 0) json["failing_allocations"] = scenario.failing_allocations;
  Json clients = Json::array();
  for (const Actions& actions : scenario.clients)
    clients.push_back(actions_json(scenario, actions));
  json["clients"] = clients;
  Json tasks = Json::object();
  for (const TaskSpec& task : scenario.tasks) {
    if (!task.actions.empty()) tasks[task.name] = actions_json(scenario, task.actions);
  }
  if (!tasks.empty()) json["tasks"] = tasks;
  return json;
}

std::string to_json(const Scenario& scenario) { return json_text(as_json(scenario), 1); }

std::string to_json(const SavedRun& run) {
  const kernel::Schedule& schedule = run.recording.schedule;
  Json turns = Json::array();
  for (const kernel::Turn& turn : schedule.turns) turns.push_back(turn_json(turn));

  Json json{{"version", format_version}};
  if (!run.bug.empty()) json["bug"] = run.bug;
  if (!run.promise.empty()) json["promise"] = run.promise;
  json.update({{"scenario", as_json(run.scenario)},
               {"clock", clock_names[static_cast<std::size_t>(schedule.clock)]}});
  if (schedule.is_systematic) json["systematic"] = true;
  json.update(
      {{"schedule", turns}, {"picks", schedule.picks}, {"fingerprint", run.recording.fingerprint}});
  return json_text(json, 1) + '\n';
}

}  // namespace lockstep::check
