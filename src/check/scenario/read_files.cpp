#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <map>
#include <sstream>
#include <system_error>

#include "check/scenario/files.hpp"
#include "engine/sim/pool_events.hpp"
#include "support/json_input.hpp"

namespace lockstep::check {
namespace {

PoolSpec read_pool(const Field& field) {
  std::vector<std::string_view> keys{"core",          "max",       "queue",
                                     "keep_alive_ms", "rejection", "block_timeout_ms"};
  for (const auto& flag : pool_flags) keys.push_back(flag.first);
  field.allow_only(keys);
  PoolSpec pool;
  if (const auto core = field.find("core")) pool.core = core->number();
  const auto max = field.find("max");
  pool.max = max ? max->number() : std::max(pool.core, 1U);
  if (const auto queue = field.find("queue")) {
    if (queue->is_text()) {
      (void)queue->one_of("queue (a capacity is a number, with no quotes)", {"unbounded"});
    } else {
      pool.queue = queue->number();
    }
  }
  if (const auto time = field.find("keep_alive_ms")) pool.keep_alive_ms = time->number();
  if (const auto time = field.find("block_timeout_ms")) pool.block_timeout_ms = time->number();
  if (const auto policy = field.find("rejection")) {
    pool.rejection =
        static_cast<Policy>(policy->one_of("policy", {policy_names.begin(), policy_names.end()}));
  }
  for (const auto& [name, flag] : pool_flags) {
    if (const auto value = field.find(name)) pool.*flag = value->flag();
  }
  return pool;
}

class ScenarioReader {
 public:
  Scenario read(const Field& top) {
    top.allow_only({"pool", "failing_thread_starts", "failing_allocations", "clients", "tasks"});
    if (const auto pool = top.find("pool")) scenario_.pool = read_pool(*pool);
    if (const auto starts = top.find("failing_thread_starts")) {
      scenario_.failing_thread_starts = starts->number();
    }
    if (const auto allocations = top.find("failing_allocations")) {
      scenario_.failing_allocations = allocations->number();
    }
    const Field clients = top.at("clients");
    for (const Field& client : clients.items()) scenario_.clients.push_back(read_actions(client));
    if (const auto tasks = top.find("tasks")) {
      for (const auto& [name, body] : tasks->members()) {
        const std::vector<std::string> words = split(name);
        const std::uint32_t index = task(words.size() == 1 ? words[0] : name);
        Actions actions = read_actions(body);
        scenario_.tasks[index].actions = std::move(actions);
      }
    }
    validate(scenario_);
    return std::move(scenario_);
  }

 private:
  static std::vector<std::string> split(const std::string& text) {
    std::istringstream words(text);
    return {std::istream_iterator<std::string>(words), {}};
  }

  Actions read_actions(const Field& list) {
    Actions actions;
    for (const Field& item : list.items()) {
      if (++action_count_ > limit::actions) {
        item.refuse(fmt::format("too many actions; the limit is {} in all", limit::actions));
      }
      actions.push_back(read_action(item));
    }
    return actions;
  }

  Action read_action(const Field& field) {
    const std::vector<std::string> words = split(field.text());
    if (words.empty()) field.refuse("the action is empty");
    std::vector<std::string_view> names;
    std::ranges::transform(verbs, std::back_inserter(names), &VerbInfo::name);
    const auto name = std::ranges::find(names, lower_case(words[0]));
    if (name == names.end()) field.refuse(unknown("action", lower_case(words[0]), names));

    const auto verb = static_cast<Verb>(name - names.begin());
    const auto takes = [&](std::size_t count, std::string_view what) {
      if (words.size() != count + 1) field.refuse(fmt::format("\"{}\" takes {}", *name, what));
    };
    switch (info(verb).operand) {
      case Operand::none: takes(0, "nothing after it"); return {verb};
      case Operand::two_futures:
      case Operand::future_and_new_task:
      case Operand::two_new_tasks:
        takes(2, "the names of two tasks");
        return {verb, task(words[1]), task(words[2])};
      case Operand::gate: takes(1, "the name of one gate"); return {verb, gate(words[1])};
      case Operand::size:
      case Operand::number: takes(1, "one number"); return {verb, number(field, words[1])};
      case Operand::flag: {
        takes(1, "true or false");
        const std::string word = lower_case(words[1]);
        if (word != "true" && word != "false") takes(0, "true or false");
        return {verb, word == "true" ? 1U : 0U};
      }
      default: takes(1, "the name of one task"); return {verb, task(words[1])};
    }
  }

  static std::uint32_t number(const Field& field, const std::string& word) {
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size() || value > limit::number) {
      field.refuse(
          fmt::format("{} is not a whole number from 0 to {}", in_quotes(word), limit::number));
    }
    return value;
  }

  std::uint32_t task(const std::string& name) {
    const auto [entry, is_new] = tasks_.emplace(lower_case(name), tasks_.size());
    if (is_new) scenario_.tasks.push_back({name});
    return entry->second;
  }

  std::uint32_t gate(const std::string& name) {
    const auto [entry, is_new] = gates_.emplace(lower_case(name), gates_.size());
    if (is_new) scenario_.gates.push_back(name);
    return entry->second;
  }

  Scenario scenario_;
  std::map<std::string, std::uint32_t> tasks_;
  std::map<std::string, std::uint32_t> gates_;
  std::size_t action_count_ = 0;
};

kernel::Wake read_wake(const Field& field) {
  return static_cast<kernel::Wake>(field.one_of("wake", {wake_names.begin(), wake_names.end()}));
}

kernel::Turn read_turn_by_steps(const Field& field) {
  const std::vector<Field> parts = field.items();
  if (parts.size() != 2 && parts.size() != 3)
    field.refuse("expected [thread, steps] or [thread, steps, wake]");
  return {parts[0].number(), parts.size() == 2 ? kernel::Wake::ready : read_wake(parts[2]),
          parts[1].number()};
}

kernel::Turn read_turn(const Field& field) {
  using sim::detail::anchor_names;
  field.allow_only({"thread", "wake", "event", "ordinal", "steps"});
  kernel::Turn turn{.thread = field.at("thread").number(), .steps = kernel::Turn::until_blocked};
  if (const auto wake = field.find("wake")) turn.wake = read_wake(*wake);
  if (const auto steps = field.find("steps")) turn.steps = steps->number();
  if (const auto event = field.find("event")) {
    turn.event = static_cast<std::uint32_t>(
        event->one_of("event", {anchor_names.begin(), anchor_names.end()}));
    turn.ordinal = field.at("ordinal").number();
  }
  return turn;
}

SavedRun read_saved_run(const Field& top) {
  if (!top.find("version")) {
    top.refuse("there is no \"version\", so this is not a saved run; a scenario goes to `check`");
  }
  const std::uint32_t version = top.at("version").number();
  if (version < 1 || version > format_version) {
    top.at("version").refuse(
        fmt::format("format version {} is not known; this release reads versions 1 to {}", version,
                    format_version));
  }
  top.allow_only({"version", "bug", "promise", "scenario", "clock", "systematic", "schedule",
                  "picks", "fingerprint"});
  SavedRun run{ScenarioReader().read(top.at("scenario")), "", {}};
  if (const auto bug = top.find("bug")) run.bug = lower_case(bug->text());
  if (const auto promise = top.find("promise")) run.promise = lower_case(promise->text());
  if (const auto clock = top.find("clock")) {
    run.recording.schedule.clock = static_cast<kernel::Clock>(
        clock->one_of("clock", {clock_names.begin(), clock_names.end()}));
  }
  if (const auto flag = top.find("systematic")) run.recording.schedule.is_systematic = flag->flag();
  run.recording.by_steps = version == 1;
  for (const Field& turn : top.at("schedule").items()) {
    run.recording.schedule.turns.push_back(version == 1 ? read_turn_by_steps(turn)
                                                        : read_turn(turn));
  }
  for (const Field& pick : top.at("picks").items())
    run.recording.schedule.picks.push_back(pick.number());
  run.recording.fingerprint = top.at("fingerprint").number();
  return run;
}

template <class Parse>
auto load(const std::filesystem::path& path, Parse parse) {
  const std::string text = read_file(path);
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
}

SavedRun parse_scenario_or_run(std::string_view text) {
  const auto json = parse_json(text);
  const Field top(*json);
  return top.find("version") ? read_saved_run(top) : SavedRun{ScenarioReader().read(top), "", {}};
}

}  // namespace

Scenario parse_scenario(std::string_view text) { return parse_scenario_or_run(text).scenario; }

Scenario load_scenario(const std::filesystem::path& path) { return load(path, parse_scenario); }

SavedRun load_scenario_or_run(const std::filesystem::path& path) {
  return load(path, parse_scenario_or_run);
}

SavedRun load_saved_run(const std::filesystem::path& path) {
  return load(path, [](std::string_view text) { return read_saved_run(Field(*parse_json(text))); });
}

}  // namespace lockstep::check
