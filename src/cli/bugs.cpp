#include <fmt/format.h>

#include "check/input_error.hpp"
#include "check/json_output.hpp"
#include "cli/commands.hpp"
#include "cli/program.hpp"

namespace lockstep::cli {
namespace {

using check::Entry;

void list_json(const std::vector<Entry>& entries) {
  std::vector<std::string> bugs;
  std::vector<std::string> harmless;
  for (const Entry& entry : entries) {
    check::JsonObject json;
    json.add("name", entry.name).add("about", entry.about);
    if (!entry.is_harmless())
      json.add("promise", entry.promise)
          .add("replay", to_token(check::load_saved_run(entry.pinned)));
    (entry.is_harmless() ? harmless : bugs).push_back(json.text());
  }
  check::JsonObject json;
  json.add_encoded("bugs", check::json_list(bugs))
      .add_encoded("harmless", check::json_list(harmless));
  fmt::print("{}\n", json.text());
}

void list(const std::vector<Entry>& entries) {
  fmt::print("{:<36}breaks\n", "bug");
  for (const Entry& entry : entries) {
    fmt::print("{:<36}{}\n", entry.name, entry.is_harmless() ? "nothing, alone" : entry.promise);
  }
  fmt::print("\n`{} bugs NAME` shows the change and a failing run.\n", program_name());
}

void show(const Entry& entry) {
  fmt::print("{}\n\n{}\n", entry.name, wrap(entry.about));
  for (const check::Change& change : entry.changes) {
    fmt::print("{}, at {}\n- {}\n+ {}\n\n", change.file, change.after, change.find, change.replace);
  }
  if (entry.is_harmless()) return;
  const check::Replayed replayed = check::replay(check::load_saved_run(entry.pinned));
  if (!replayed.fits()) {
    throw check::InputError("the pinned run no longer fits: run " + program_name() +
                            " bugs --refresh");
  }
  fmt::print("{}", text_report(replayed, program_name()));
}

/// Searches the old scenario first, so that an entry keeps its story.
std::optional<check::Finding> find_again(const Entry& entry, std::vector<check::Scenario> old,
                                         std::size_t jobs) {
  check::SearchOptions options{
      .scenarios = std::move(old), .schedules = 100'000, .jobs = jobs, .harm_only = true};
  for (options.seed = 1; options.seed <= 30; ++options.seed) {
    const auto finding = check::sample(options).finding;
    if (finding && finding->outcome.failure && finding->outcome.failure->kind == entry.promise)
      return finding;
    if (options.seed == 5) options.scenarios.clear();
  }
  return std::nullopt;
}

bool refresh(const Entry& entry, std::size_t jobs) {
  std::vector<check::Scenario> old;
  if (exists(entry.pinned)) {
    const check::Replayed replayed = check::replay(check::load_saved_run(entry.pinned));
    const auto& failure = replayed.result.failure;
    if (replayed.fits() && failure && failure->kind == entry.promise) return true;
    old.push_back(replayed.run.scenario);
  }
  const auto finding = find_again(entry, std::move(old), jobs);
  fmt::print(stderr, "{}: {}\n", entry.name,
             finding ? "pinned" : "no run found that breaks " + entry.promise);
  if (!finding) return false;
  const auto shrunk = check::shrink(*finding, /*harm_only=*/true, /*rename=*/true);
  check::write_file(entry.pinned, to_json(check::SavedRun{shrunk.scenario, entry.name,
                                                          shrunk.outcome.recording}));
  return true;
}

}  // namespace

int run_bugs(const Arguments& arguments) {
  std::vector<Entry> entries;
  entries.reserve(arguments.operands.size());
  for (const std::string& name : arguments.operands)
    entries.push_back(find_entry(catalogue(), name));
  if (entries.empty()) entries = catalogue();

  bool all_pinned = true;
  if (arguments.refresh || arguments.measure) {
    std::erase_if(entries, std::mem_fn(&Entry::is_harmless));
    std::vector<std::string> names;
    for (const Entry& entry : entries) {
      names.push_back(use_bug(entry.name, "lockstep-bugs", arguments));
      if (arguments.refresh && !refresh(entry, arguments.jobs)) all_pinned = false;
    }
    if (arguments.measure) measure_bugs(names);
    if (arguments.json && all_pinned && !arguments.measure) list_json(entries);
  } else if (arguments.json) {
    list_json(entries);
  } else if (arguments.operands.empty()) {
    list(entries);
  } else {
    for (const Entry& entry : entries) {
      use_bug(entry.name, "lockstep-bugs", arguments);
      show(entry);
    }
  }
  return all_pinned ? exit_holds : exit_broken;
}

}  // namespace lockstep::cli
