#include <fmt/format.h>

#include <utility>

#include "cli/commands.hpp"
#include "cli/program.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

check::SavedRun load(const std::string& operand) {
  if (operand.ends_with(".token")) return check::from_token(check::read_token_file(operand));
  std::error_code too_long;
  const bool is_file = fs::exists(operand, too_long) || operand.ends_with(".json") ||
                       operand.find('/') != std::string::npos;
  return is_file ? check::load_saved_run(operand) : check::from_token(operand);
}

Json run_json(const check::Replayed& replayed) {
  const auto& failure = replayed.result.failure;
  Json json{{"verdict", failure ? "fail" : "pass"}, {"steps", replayed.result.steps}};
  if (failure) json.update({{"promise", failure->kind}, {"message", failure->message}});
  json.update({{"replay", to_token(replayed.run)}, {"scenario", as_json(replayed.run.scenario)}});
  Json rows = Json::array();
  for (const auto& row : replayed.trace.digest()) {
    rows.push_back(Json{{"thread", replayed.trace.threads[row.thread]},
                        {"step", row.text},
                        {"source", row.source()},
                        {"run_state", row.state[0]},
                        {"count", std::stoll(row.state[1])},
                        {"queued", std::stoll(row.state[2])}});
  }
  json["trace"] = rows;
  return json;
}

/// Format 1 did not store the promise, but the catalogue knows what its bug breaks.
std::string promise_of(const check::SavedRun& run) {
  return run.promise.empty() && !run.bug.empty() ? find_entry(catalogue(), run.bug).promise
                                                 : run.promise;
}

/// A later guard may cover a planted bug in the scenario that once showed it.
std::optional<check::Replayed> pinned_run_like(const check::SavedRun& run) {
  if (run.bug.empty() || run.promise.empty()) return std::nullopt;
  const check::CatalogueEntry& entry = find_entry(catalogue(), run.bug);
  if (entry.promise != run.promise || !exists(entry.pinned)) return std::nullopt;
  check::Replayed pinned = check::replay(check::load_saved_run(entry.pinned));
  return pinned.fits() ? std::optional(std::move(pinned)) : std::nullopt;
}

}  // namespace

std::string move_from_retired_entry(check::SavedRun& run) {
  if (run.bug.empty()) return "";
  const auto replacement = check::replacement_of(data_folder() / "bugs", run.bug);
  if (!replacement) return "";
  const std::string gone = "The catalogue no longer has " + std::exchange(run.bug, *replacement);
  run.promise = run.bug.empty() ? "" : find_entry(catalogue(), run.bug).promise;
  return wrap(gone + (run.bug.empty()
                          ? ", and no entry replaced it. Its scenario is run with no bug."
                          : ". Its scenario is run with " + run.bug + ", which replaced it."));
}

void require_outputs_writable(const Arguments& arguments) {
  require_writable(arguments.save);
  require_writable(arguments.html);
  std::error_code absent;
  for (const std::string& input : arguments.operands) {
    // `replay` loses nothing by saving a run in its own place.
    if (fs::equivalent(input, arguments.html, absent) ||
        (arguments.words.front() != "replay" && fs::equivalent(input, arguments.save, absent)))
      throw check::InputError(input + " is an input, and would be overwritten");
  }
  if (arguments.save.empty() || arguments.html.empty()) return;
  const auto resolved = [](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path));
  };
  if (resolved(arguments.save) == resolved(arguments.html) ||
      fs::equivalent(arguments.save, arguments.html, absent)) {
    throw check::InputError("--save and --html name the same file, " + arguments.save);
  }
}

void keep(const check::Replayed& replayed, const Arguments& arguments) try {
  const auto write = [&](const std::string& saved, const std::string& page) {
    if (!saved.empty()) check::write_file(saved, to_json(replayed.run));
    if (!page.empty())
      check::write_file(page, html_report(replayed, program_name(), data_folder() / "source"));
  };
  write(arguments.save, arguments.html);
  if (arguments.failures.empty() || !replayed.result.failure) return;
  fs::create_directories(arguments.failures);
  const std::string name =
      fmt::format("{}-{:07x}", replayed.result.failure->kind, replayed.run.recording.fingerprint);
  const std::string stem = fs::path(arguments.failures) / name;
  write(stem + ".json", stem + ".html");
} catch (const std::runtime_error& error) {
  // The report is not printed after an error, and the run must not be lost with it.
  throw check::InputError(fmt::format("{}\n{}\n{} replay {}", error.what(),
                                      headline(replayed.result), program_name(),
                                      to_token(replayed.run)));
}

Shown replay_or_search(const check::SavedRun& run) {
  auto found = check::replay_or_search(run, promise_of(run));
  if (found && found->fits()) return {std::move(*found), ""};
  const std::string changed =
      "The executor has changed and the stored schedule no longer fits, so its scenario was "
      "searched again. ";
  if (found) {
    const bool differs = !run.promise.empty() && found->run.promise != run.promise;
    return {std::move(*found),
            wrap(changed + (differs ? "No run broke " + run.promise + ", but this one fails."
                                    : "This run is from that search."))};
  }
  if (auto pinned = pinned_run_like(run)) {
    return {std::move(*pinned),
            wrap(changed +
                 "The bug no longer shows in that scenario. This is the catalogue's run of it.")};
  }
  return {check::replay(run), wrap(changed + "No sampled schedule failed.")};
}

int run_replay(const Arguments& arguments) {
  check::SavedRun run = load(arguments.operands.front());
  if (run.bug == check::of_a_port) {
    throw check::InputError(
        fmt::format("that token is of a run of a port, so give its adapter too:\n{} conform "
                    "--replay {} -- COMMAND...",
                    program_name(), to_token(run)));
  }
  const std::string retired = move_from_retired_entry(run);
  run.bug = use_bug(run.bug, "lockstep-bugs", arguments);
  if (arguments.search) {
    Arguments again = arguments;
    again.bug = run.bug;
    return check_scenarios(again, {run.scenario});
  }
  require_outputs_writable(arguments);
  const auto [replayed, note] = replay_or_search(run);
  keep(replayed, arguments);
  if (arguments.json) {
    Json json = run_json(replayed);
    json["searched"] = !note.empty();
    if (!retired.empty()) json["replaced_by"] = run.bug;
    fmt::print("{}\n", json_text(json));
  } else {
    fmt::print("{}{}{}{}", retired, note, note.empty() && retired.empty() ? "" : "\n",
               text_report(replayed, program_name(), arguments.all_steps));
  }
  return replayed.result.failure ? exit_broken : exit_holds;
}

}  // namespace lockstep::cli
