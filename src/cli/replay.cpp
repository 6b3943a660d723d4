#include <fmt/format.h>

#include "check/input_error.hpp"
#include "check/json_output.hpp"
#include "cli/commands.hpp"
#include "cli/program.hpp"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

check::SavedRun load(const std::string& operand) {
  std::error_code too_long;
  const bool is_file = fs::exists(operand, too_long) || operand.ends_with(".json") ||
                       operand.find('/') != std::string::npos;
  return is_file ? check::load_saved_run(operand) : check::from_token(operand);
}

std::string as_json(const check::Replayed& replayed) {
  const auto& failure = replayed.result.failure;
  check::JsonObject json;
  json.add("verdict", failure ? "fail" : "pass").add("steps", replayed.result.steps);
  if (failure) json.add("promise", failure->kind).add("message", failure->message);
  json.add("replay", to_token(replayed.run))
      .add_encoded("scenario", to_json(replayed.run.scenario));
  std::vector<std::string> rows;
  for (const auto& row : replayed.trace.digest()) {
    check::JsonObject object;
    object.add("thread", replayed.trace.threads[row.thread])
        .add("step", row.text)
        .add("source", row.source());
    object.add("run_state", to_string(row.pool.run_state))
        .add("count", row.pool.count)
        .add("queued", row.pool.queued);
    rows.push_back(object.text());
  }
  return json.add_encoded("trace", check::json_list(rows)).text();
}

}  // namespace

void keep(const check::Replayed& replayed, const Arguments& arguments) {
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
}

int run_replay(const Arguments& arguments) {
  check::SavedRun run = load(arguments.operands.front());
  run.bug = use_bug(run.bug, "lockstep-bugs", arguments);
  if (arguments.search) {
    Arguments again = arguments;
    again.bug = run.bug;
    return check_scenarios(again, {run.scenario});
  }
  const check::Replayed replayed = check::replay(run);
  if (!replayed.fits()) {
    throw check::InputError(fmt::format(
        "the executor has changed, so this schedule no longer fits. Its scenario is\n{}\n"
        "To search it again:\n{} replay --search {}",
        to_json(run.scenario), program_name(), to_token(run)));
  }
  keep(replayed, arguments);
  fmt::print("{}", arguments.json ? as_json(replayed) + '\n'
                                  : text_report(replayed, program_name(), arguments.all_steps));
  return replayed.result.failure ? exit_broken : exit_holds;
}

}  // namespace lockstep::cli
