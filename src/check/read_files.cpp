#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <system_error>

#include "check/files.hpp"
#include "check/json_input.hpp"

namespace lockstep::check {
namespace {

PoolSpec read_pool(const Field& field) {
  field.allow_only({"core", "max", "queue", "keep_alive_ms", "rejection", "block_timeout_ms",
                    "allow_core_timeout", "grow_before_queueing", "priority_queue",
                    "terminated_throws"});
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
  const auto flag = [&](std::string_view key) {
    const auto value = field.find(key);
    return value && value->flag();
  };
  pool.allow_core_timeout = flag("allow_core_timeout");
  pool.grow_before_queueing = flag("grow_before_queueing");
  pool.priority_queue = flag("priority_queue");
  pool.terminated_throws = flag("terminated_throws");
  return pool;
}

class ScenarioReader {
 public:
  Scenario read(const Field& top) {
    top.allow_only({"pool", "failing_thread_starts", "clients", "tasks"});
    if (const auto pool = top.find("pool")) scenario_.pool = read_pool(*pool);
    if (const auto starts = top.find("failing_thread_starts")) {
      scenario_.failing_thread_starts = starts->number();
    }
    const Field clients = top.at("clients");
    for (const Field& client : clients.items()) scenario_.clients.push_back(read_steps(client));
    if (const auto tasks = top.find("tasks")) {
      for (const auto& [name, body] : tasks->members()) {
        const std::vector<std::string> words = split(name);
        const std::uint32_t index = task(words.size() == 1 ? words[0] : name);
        Steps steps = read_steps(body);
        scenario_.tasks[index].steps = std::move(steps);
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

  Steps read_steps(const Field& list) {
    Steps steps;
    for (const Field& item : list.items()) {
      if (++step_count_ > limit::steps) {
        item.refuse(fmt::format("too many steps; the limit is {} in all", limit::steps));
      }
      steps.push_back(read_step(item));
    }
    return steps;
  }

  Step read_step(const Field& field) {
    const std::vector<std::string> words = split(field.text());
    if (words.empty()) field.refuse("the step is empty");
    std::vector<std::string_view> names;
    std::ranges::transform(verbs, std::back_inserter(names), &VerbInfo::name);
    const auto name = std::ranges::find(names, lower_case(words[0]));
    if (name == names.end()) field.refuse(unknown("step", lower_case(words[0]), names));

    const auto verb = static_cast<Verb>(name - names.begin());
    const auto takes = [&](std::size_t count, std::string_view what) {
      if (words.size() != count + 1) field.refuse(fmt::format("\"{}\" takes {}", *name, what));
    };
    switch (info(verb).operand) {
      case Operand::none: takes(0, "nothing after it"); return {verb};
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
  std::size_t step_count_ = 0;
};

SavedRun read_saved_run(const Field& top) {
  if (!top.find("version")) {
    top.refuse("there is no \"version\", so this is not a saved run; a scenario goes to `check`");
  }
  if (const Field version = top.at("version"); version.number() != 1) {
    version.refuse(fmt::format("format version {} is not known; this release reads version 1",
                               version.number()));
  }
  top.allow_only({"version", "bug", "scenario", "schedule", "picks", "fingerprint"});
  SavedRun run{ScenarioReader().read(top.at("scenario")), "", {}};
  if (const auto bug = top.find("bug")) run.bug = lower_case(bug->text());
  for (const Field& turn : top.at("schedule").items()) {
    const std::vector<Field> parts = turn.items();
    if (parts.size() != 2 && parts.size() != 3)
      turn.refuse("expected [thread, steps] or [thread, steps, wake]");
    const std::size_t wake =
        parts.size() == 2 ? 0 : parts[2].one_of("wake", {"ready", "timeout", "spurious"});
    run.recording.schedule.turns.push_back(
        {parts[0].number(), static_cast<sim::detail::Wake>(wake), parts[1].number()});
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

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(limit::file_bytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) {
    throw InputError(path.string() + ": cannot read it: " + std::generic_category().message(errno));
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > limit::file_bytes) {
    throw InputError(fmt::format("{}: the file is too large; the limit on size is {} bytes",
                                 path.string(), limit::file_bytes));
  }
  return text;
}

Scenario parse_scenario(std::string_view text) {
  const Json json = parse_json(text);
  const Field top(json);
  return top.find("version") ? read_saved_run(top).scenario : ScenarioReader().read(top);
}

Scenario load_scenario(const std::filesystem::path& path) { return load(path, parse_scenario); }

SavedRun load_saved_run(const std::filesystem::path& path) {
  return load(path, [](std::string_view text) { return read_saved_run(Field(parse_json(text))); });
}

}  // namespace lockstep::check
