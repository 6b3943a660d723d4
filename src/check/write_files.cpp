#include <fmt/format.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "check/files.hpp"
#include "check/input_error.hpp"
#include "check/json_output.hpp"

namespace lockstep::check {
namespace {

std::string pool_json(const PoolSpec& pool) {
  const PoolSpec usual;
  std::string text = fmt::format(R"({{"core": {}, "max": {})", pool.core, pool.max);
  const auto add = [&](std::string_view key, const auto& value) {
    text += fmt::format(", \"{}\": {}", key, value);
  };
  if (pool.queue) add("queue", *pool.queue);
  if (pool.keep_alive_ms != usual.keep_alive_ms) add("keep_alive_ms", pool.keep_alive_ms);
  if (pool.rejection != usual.rejection) {
    add("rejection", json_string(policy_names[static_cast<std::size_t>(pool.rejection)]));
  }
  if (pool.block_timeout_ms) add("block_timeout_ms", *pool.block_timeout_ms);
  if (pool.allow_core_timeout) add("allow_core_timeout", true);
  if (pool.grow_before_queueing) add("grow_before_queueing", true);
  if (pool.priority_queue) add("priority_queue", true);
  if (pool.terminated_throws) add("terminated_throws", true);
  return text + '}';
}

std::string steps_json(const Scenario& scenario, const Steps& steps) {
  std::vector<std::string> texts;
  for (const Step& step : steps) texts.push_back(json_string(scenario.text(step)));
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace

std::string to_json(const Scenario& scenario, std::string_view indent) {
  std::vector<std::string> lines{"\"pool\": " + pool_json(scenario.pool)};
  if (scenario.failing_thread_starts != 0) {
    lines.push_back(fmt::format("\"failing_thread_starts\": {}", scenario.failing_thread_starts));
  }
  std::vector<std::string> clients;
  clients.reserve(scenario.clients.size());
  for (const Steps& steps : scenario.clients) clients.push_back(steps_json(scenario, steps));
  lines.push_back(fmt::format("\"clients\": [{}]", fmt::join(clients, ", ")));
  std::vector<std::string> tasks;
  for (const TaskSpec& task : scenario.tasks) {
    if (task.steps.empty()) continue;
    tasks.push_back(json_string(task.name) + ": " + steps_json(scenario, task.steps));
  }
  if (!tasks.empty()) lines.push_back(fmt::format("\"tasks\": {{{}}}", fmt::join(tasks, ", ")));
  return fmt::format("{{{}}}", fmt::join(lines, fmt::format(",\n{} ", indent)));
}

std::string to_json(const SavedRun& run) {
  constexpr std::array wakes{"", ", \"timeout\"", ", \"spurious\""};
  std::vector<std::string> turns;
  turns.reserve(run.recording.schedule.turns.size());
  for (const auto& turn : run.recording.schedule.turns) {
    turns.push_back(fmt::format("[{}, {}{}]", turn.thread, turn.steps,
                                wakes[static_cast<std::size_t>(turn.wake)]));
  }
  const std::string bug = run.bug.empty() ? "" : "  \"bug\": " + json_string(run.bug) + ",\n";
  return fmt::format(
      "{{\n  \"version\": 1,\n{}  \"scenario\":\n    {},\n  \"schedule\": [{}],\n  \"picks\": "
      "[{}],\n  \"fingerprint\": {}\n}}\n",
      bug, to_json(run.scenario, "    "), fmt::join(turns, ", "),
      fmt::join(run.recording.schedule.picks, ", "), run.recording.fingerprint);
}

void write_file(const std::filesystem::path& path, std::string_view text) {
  std::error_code reported_below;
  std::filesystem::create_directories(path.parent_path(), reported_below);
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) {
    throw InputError(path.string() +
                     ": cannot write it: " + std::generic_category().message(errno));
  }
}

}  // namespace lockstep::check
