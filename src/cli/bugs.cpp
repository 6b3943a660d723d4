#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/program.hpp"
#include "faults/catalogue/source_text.hpp"
#include "support/input_error.hpp"
#include "support/json.hpp"

namespace lockstep::cli {
namespace {

using check::CatalogueEntry;

void list_json(const std::vector<CatalogueEntry>& entries) {
  Json bugs = Json::array();
  Json harmless = Json::array();
  for (const CatalogueEntry& entry : entries) {
    Json json{{"name", entry.name}, {"about", entry.about}};
    if (!entry.is_harmless()) {
      json.update(
          {{"promise", entry.promise}, {"replay", to_token(check::load_saved_run(entry.pinned))}});
    }
    if (!entry.same_as.empty()) json["same_as"] = entry.same_as;
    (entry.is_harmless() ? harmless : bugs).push_back(json);
  }
  fmt::print("{}\n", json_text(Json{{"bugs", bugs}, {"harmless", harmless}}));
}

void list(const std::vector<CatalogueEntry>& entries) {
  fmt::print("{:<36}breaks\n", "bug");
  for (const CatalogueEntry& entry : entries) {
    fmt::print("{:<36}{}{}\n", entry.name, entry.is_harmless() ? "nothing, alone" : entry.promise,
               entry.same_as.empty() ? "" : " (the same change as " + entry.same_as + ')');
  }
  fmt::print("\n`{} bugs NAME` shows the change and a failing run.\n", program_name());
}

void show(const CatalogueEntry& entry) {
  fmt::print("{}\n\n{}\n", entry.name, wrap(entry.about));
  for (const check::Change& change : entry.changes) {
    fmt::print("{}, at {}\n- {}\n+ {}\n\n", change.file, change.after, change.find, change.replace);
  }
  if (entry.is_harmless()) return;
  const auto [replayed, note] = replay_or_search(check::load_saved_run(entry.pinned));
  fmt::print("{}{}", note, text_report(replayed, program_name()));
}

/// Searches the old scenario first, so that an entry keeps its story.
std::optional<check::Finding> find_again(const CatalogueEntry& entry,
                                         std::vector<check::Scenario> old, std::size_t jobs) {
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

bool refresh(const CatalogueEntry& entry, std::size_t jobs) {
  std::vector<check::Scenario> old;
  if (exists(entry.pinned)) {
    const check::Replayed replayed = check::replay(check::load_saved_run(entry.pinned));
    if (replayed.fits() && replayed.run.promise == entry.promise) {
      check::update_file(entry.pinned, to_json(replayed.run));
      return true;
    }
    old.push_back(replayed.run.scenario);
  }
  const auto finding = find_again(entry, std::move(old), jobs);
  fmt::print(stderr, "{}: {}\n", entry.name,
             finding ? "pinned" : "no run found that breaks " + entry.promise);
  if (!finding) return false;
  const auto shrunk = check::shrink(*finding, /*harm_only=*/true, /*rename=*/true);
  check::write_file(entry.pinned,
                    to_json(check::SavedRun{shrunk.scenario, entry.name, shrunk.outcome.recording,
                                            entry.promise}));
  return true;
}

}  // namespace

int run_bugs(const Arguments& arguments) {
  std::vector<CatalogueEntry> entries;
  entries.reserve(arguments.operands.size());
  for (const std::string& name : arguments.operands)
    entries.push_back(find_entry(catalogue(), name));
  if (entries.empty()) entries = catalogue();
  // These have no pinned run, and are only listed on request.
  if (arguments.operands.empty()) std::erase_if(entries, std::mem_fn(&CatalogueEntry::trips_alarm));

  bool all_pinned = true;
  if (arguments.refresh || arguments.measure) {
    std::erase_if(entries, std::mem_fn(&CatalogueEntry::is_harmless));
    if (arguments.measure)
      std::erase_if(entries, [](const CatalogueEntry& entry) { return !entry.same_as.empty(); });
    std::vector<std::string> names;
    for (const CatalogueEntry& entry : entries) {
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
    for (const CatalogueEntry& entry : entries) {
      use_bug(entry.name, "lockstep-bugs", arguments);
      show(entry);
    }
  }
  return all_pinned ? exit_holds : exit_broken;
}

}  // namespace lockstep::cli
