// A token is `v2.`, the bug's name and a dot if there is one, then the scenario and the schedule.
#include "engine/kernel/token.hpp"

#include <algorithm>

#include "check/scenario/files.hpp"
#include "model/promises.hpp"
#include "support/input_error.hpp"

namespace lockstep::check {
namespace {

using kernel::TokenError;
using kernel::TokenReader;
using kernel::TokenWriter;

constexpr std::string_view version = "v2.";
constexpr std::string_view first_version = "v1.";

void put_name(TokenWriter& out, const std::string& name) {
  out.put(name.size());
  // With this mask, a small letter takes one character.
  for (const char c : name) out.put(static_cast<unsigned char>(c) ^ 0x60U);
}

std::string read_name(TokenReader& in) {
  std::string name(in.length(), ' ');
  for (char& c : name) c = static_cast<char>(in.number(0xFF) ^ 0x60U);
  return name;
}

/// A promise takes one character. Any other kind of failure, or none, is spelt out.
void put_promise(TokenWriter& out, const std::string& promise) {
  const auto index = static_cast<std::size_t>(std::ranges::find(model::promise_names, promise) -
                                              model::promise_names.begin());
  const bool is_listed = index < model::promise_names.size();
  out.put(is_listed ? index + 1 : 0);
  if (!is_listed) put_name(out, promise);
}

std::string read_promise(TokenReader& in) {
  const std::uint32_t number = in.number(model::promise_names.size());
  return number == 0 ? read_name(in) : std::string(model::promise_names[number - 1]);
}

void put_optional(TokenWriter& out, std::optional<std::uint32_t> value) {
  out.put(value ? *value + 1 : 0);
}

std::optional<std::uint32_t> read_optional(TokenReader& in) {
  const std::uint32_t value = in.number(limit::number + 1);
  return value == 0 ? std::nullopt : std::optional(value - 1);
}

void put_actions(TokenWriter& out, const Actions& actions) {
  out.put(actions.size());
  for (const Action& action : actions) {
    out.put(static_cast<std::uint64_t>(action.verb));
    if (info(action.verb).operand != Operand::none) out.put(action.first);
    if (names_two_tasks(action.verb)) out.put(action.second);
  }
}

Actions read_actions(TokenReader& in, const Scenario& scenario) {
  const auto index = [&](std::size_t size) {
    if (size == 0) throw TokenError("an action names a task or gate that is not there");
    return in.number(static_cast<std::uint32_t>(size - 1));
  };
  Actions actions(in.length());
  for (Action& action : actions) {
    action.verb = static_cast<Verb>(index(verbs.size()));
    const Operand operand = info(action.verb).operand;
    if (operand == Operand::gate) {
      action.first = index(scenario.gates.size());
    } else if (operand == Operand::size || operand == Operand::number || operand == Operand::flag) {
      action.first = in.number(limit::number);
    } else if (operand != Operand::none) {
      action.first = index(scenario.tasks.size());
    }
    if (names_two_tasks(action.verb)) action.second = index(scenario.tasks.size());
  }
  return actions;
}

SavedRun read_run(std::string_view token) {
  const bool is_first_version = token.starts_with(first_version);
  if (!is_first_version && !token.starts_with(version))
    throw TokenError(R"(it does not begin with "v1." or "v2.")");
  const std::size_t prefix = token.rfind('.') + 1;
  TokenReader in(token, prefix);
  SavedRun run;
  if (prefix > version.size()) run.bug = token.substr(version.size(), prefix - version.size() - 1);
  Scenario& scenario = run.scenario;
  PoolSpec& pool = scenario.pool;
  pool.core = in.number();
  pool.max = in.number();
  pool.queue = read_optional(in);
  pool.keep_alive_ms = in.number(limit::number);
  pool.rejection = static_cast<Policy>(in.number(policy_names.size() - 1));
  pool.block_timeout_ms = read_optional(in);
  for (std::uint32_t bits = in.number(); const auto& flag : pool_flags) {
    pool.*flag.second = (bits & 1U) != 0;
    bits >>= 1U;
  }
  scenario.failing_thread_starts = in.number(limit::number);
  if (!is_first_version) scenario.failing_allocations = in.number(limit::number);
  scenario.clients.resize(in.length());
  scenario.tasks.resize(in.length());
  scenario.gates.resize(in.length());
  for (TaskSpec& task : scenario.tasks) task.name = read_name(in);
  for (std::string& gate : scenario.gates) gate = read_name(in);
  for (std::size_t i = 0; i < scenario.scripts(); ++i)
    scenario.script(i) = read_actions(in, scenario);
  if (!is_first_version) run.promise = read_promise(in);
  run.recording = in.recording(/*by_steps=*/is_first_version);
  in.finish();
  validate(scenario);
  return run;
}

}  // namespace

std::string to_token(const SavedRun& run) {
  TokenWriter out(std::string(version) + (run.bug.empty() ? "" : run.bug + '.'));
  const Scenario& scenario = run.scenario;
  const PoolSpec& pool = scenario.pool;
  out.put(pool.core);
  out.put(pool.max);
  put_optional(out, pool.queue);
  out.put(pool.keep_alive_ms);
  out.put(static_cast<std::uint64_t>(pool.rejection));
  put_optional(out, pool.block_timeout_ms);
  std::uint32_t bits = 0;
  for (std::uint32_t bit = 1; const auto& flag : pool_flags) {
    if (pool.*flag.second) bits |= bit;
    bit <<= 1U;
  }
  out.put(bits);
  out.put(scenario.failing_thread_starts);
  out.put(scenario.failing_allocations);
  out.put(scenario.clients.size());
  out.put(scenario.tasks.size());
  out.put(scenario.gates.size());
  for (const TaskSpec& task : scenario.tasks) put_name(out, task.name);
  for (const std::string& gate : scenario.gates) put_name(out, gate);
  for (std::size_t i = 0; i < scenario.scripts(); ++i) put_actions(out, scenario.script(i));
  put_promise(out, run.promise);
  out.put(run.recording);
  return out.finish();
}

SavedRun from_token(std::string_view token) {
  refuse_token_of_another_tool(kernel::trimmed(token), 'v');
  try {
    return read_run(kernel::trimmed(token));
  } catch (const std::runtime_error& error) {
    throw InputError("the token " + in_quotes(token) + " is damaged: " + error.what());
  }
}

}  // namespace lockstep::check
