// `lockstep conform`: plays each case against an adapter.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "check/scenario/files.hpp"
#include "cli/program.hpp"
#include "conform/adapters.hpp"
#include "conform/cases.hpp"
#include "conform/record.hpp"
#include "conform/scheduled.hpp"
#include "support/json.hpp"
#include "support/json_input.hpp"
#include "support/text_file.hpp"

namespace lockstep::conform {
namespace {

using check::InputError;

Cases all_cases() {
  Cases cases;
  for (const auto group : {task_cases, size_cases, stop_cases, race_cases})
    std::ranges::move(group(), std::back_inserter(cases));
  return cases;
}

class Kit {
 public:
  explicit Kit(const cli::Arguments& arguments) : a_(arguments), cases_(all_cases()) {
    for (const Case& part : cases_) {
      if (std::ranges::count(names_, part.name) == 0) names_.emplace_back(part.name);
    }
    names_.insert(names_.end(), {"generated", "scheduled"});
  }

  [[nodiscard]] std::string list() const {
    std::string text;
    Json json = Json::array();
    const Json sentences =
        Json::parse(check::read_file(cli::data_folder() / "spec/ports/cases.json"));
    for (const auto name : chosen_names()) {
      const std::string checks = sentences.at(name);
      text += fmt::format("{:<31}{}\n", name, checks);
      json.push_back(Json{{"name", name}, {"checks", checks}});
    }
    return a_.json ? json_text(Json{{"cases", json}}) + '\n' : text;
  }

  /// If this throws, `report` has the cases so far.
  void run(Report& report) {
    const auto names = chosen_names();
    for (const std::string& file : {a_.trace, a_.save}) cli::require_writable(file);
    if (!a_.trace.empty()) trace_.open(a_.trace);
    adapter_ = choose_adapter(a_, scratch_.path());
    if (!adapter_.known_faults.empty()) read_known_faults(adapter_.known_faults);
    if (names.front() != "scheduled" && !check_adapter(link())) link_.reset();
    cli::Progress progress;
    for (const auto name : names) {
      Row row{std::string(name)};
      if (name == "scheduled") {
        schedule(row);
      } else {
        name == "generated" ? play_generated(row) : play_parts(row);
      }
      excuse(row);
      report.rows.push_back(row);
      if (a_.fail_fast && row.is_bad()) break;
      progress.show(report.rows.size(), "cases");
    }
    if (link_) link_->close();
    if (trace_.is_open() && !trace_) throw InputError("cannot write " + a_.trace);
  }

 private:
  [[nodiscard]] std::vector<std::string_view> chosen_names() const {
    const bool wants_scheduler = a_.port_schedules || !a_.strategy.empty();
    if (!a_.replay.empty()) return {"scheduled"};
    if (!a_.scenario.empty()) {
      const std::string_view name = !a_.filter.empty() ? known_name(a_.filter)
                                    : wants_scheduler  ? "scheduled"
                                                       : "generated";
      if (name == "generated" || name == "scheduled") return {name};
      throw InputError("--scenario is for the cases generated and scheduled");
    }
    return a_.filter.empty() ? names_ : std::vector{known_name(a_.filter)};
  }

  [[nodiscard]] std::string_view known_name(const std::string& given) const {
    const Words words = split(check::lower_case(given));
    const auto found = std::ranges::find(names_, words.size() == 1 ? words[0] : given);
    if (found == names_.end()) throw InputError(check::unknown("case", given, names_));
    return *found;
  }

  void read_known_faults(const std::string& path) {
    const std::string text = check::read_file(path);
    try {
      const auto json = check::parse_json(text);
      for (const auto& [name, why] : check::Field(*json).members()) {
        if (why.text().empty()) why.refuse("say what the fault is");
        known_faults_.emplace(known_name(name));
      }
    } catch (const InputError& error) {
      throw InputError(path + ": " + error.what());
    }
  }

  Link& link() {
    if (!link_) link_ = std::make_unique<Link>(adapter_.command, trace_);
    return *link_;
  }

  void play(const Case& part, Row& row) try {
    std::optional<Session> session;
    try {
      for (std::size_t round = 0;; ++round) {
        ++row.runs;
        Session& current = session.emplace(link(), part.pool, round);
        part.play(current);
        current.wind_down();
        if (current.wants_another_round()) continue;
        if (!current.why_unjudged().empty() && row.verdict == Verdict::pass) {
          row.verdict = Verdict::skipped;
          row.outcome = current.why_unjudged();
        }
        return;
      }
    } catch (const Mismatch& mismatch) {
      if (!session) throw InputError("the adapter did not answer pool with ready");
      record_failure(mismatch, part, *session, row);
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("in the case {}, {}", row.name, error.what()));
  }

  /// A difference from the JDK may also break a promise, which is then what is reported.
  void record_failure(const Mismatch& first, const Case& part, Session& session, Row& row) {
    const auto record = [&](const Mismatch& mismatch) {
      row = {row.name,
             Verdict::fail,
             mismatch.what,
             where_to_look(mismatch, part.guards),
             session.transcript(),
             row.runs,
             mismatch.promise};
    };
    if (row.verdict != Verdict::fail || !first.promise.empty()) record(first);
    try {
      if (first.promise.empty()) return session.judge_promises();
    } catch (const Mismatch& second) {
      if (!second.promise.empty()) record(second);
    }
    link_.reset();  // Threads of the failed pool may be anywhere.
  }

  void play_parts(Row& row) {
    const Features features = link().features();
    std::set<std::string> lacking;
    for (const Case& part : cases_) {
      if (part.name != row.name || !row.promise.empty()) continue;
      Words needs = split(part.needs);
      std::ranges::move(needs_of(part.pool), std::back_inserter(needs));
      std::erase_if(needs, [&](const std::string& need) {
        return need[0] == '!' ? !features.contains(need.substr(1)) : features.contains(need);
      });
      const auto is_for_other_pools = [](const std::string& need) {
        return need[0] == '!' || is_trait(need);
      };
      if (std::ranges::any_of(needs, is_for_other_pools)) continue;
      lacking.insert(needs.begin(), needs.end());
      if (needs.empty()) play(part, row);
    }
    if (row.verdict != Verdict::pass) return;
    if (!lacking.empty()) return lack(row, lacking);
    row.verdict = row.runs > 0 ? Verdict::pass : Verdict::skipped;
    row.outcome = row.runs == 0   ? "not for a pool with these traits"
                  : row.runs == 1 ? "as expected"
                                  : fmt::format("as expected in {} runs", row.runs);
  }

  void play_generated(Row& row) {
    const Features features = link().features();
    std::optional<check::Scenario> given;
    if (!a_.scenario.empty())
      require_playable(given.emplace(check::load_scenario(a_.scenario)), features, Threads::real);
    const cli::Stopwatch watch;
    const double seconds = a_.time ? a_.time->count() : a_.schedules ? 1e9 : 3;
    for (std::uint64_t n = 0; n != a_.schedules && watch.seconds() < seconds; ++n) {
      const std::uint64_t seed = kernel::mix(a_.seed, n);
      const check::Scenario scenario =
          given ? *given : generate_for(seed, features, known_faults_, Threads::real);
      play(scenario_case(scenario, seed), row);
      if (row.verdict == Verdict::fail) return row.scenario = check::to_json(scenario), save(row);
    }
    row.verdict = row.runs == 0 ? Verdict::skipped : Verdict::pass;
    row.outcome = row.runs == 0 ? "none asked for"
                                : fmt::format("every promise held in {} {}", row.runs,
                                              given ? "runs" : "scenarios");
  }

  void schedule(Row& row) try {
    const Features features = link().features();
    // Such a pool starts threads while it is being made, when no thread has the turn.
    if (features.contains("prestarts"))
      return void(row = {row.name, Verdict::skipped, "not for a pool with these traits"});
    if (!features.contains("platform")) return lack(row, {"platform"});
    std::optional<check::Scenario> given;
    if (!a_.scenario.empty())
      require_playable(given.emplace(check::load_scenario(a_.scenario)), features,
                       Threads::scheduled);
    play_scheduled(adapter_.command, features, known_faults_, given ? &*given : nullptr, a_, trace_,
                   row);
    if (row.verdict == Verdict::fail) save(row);
  } catch (const InputError& error) {
    throw InputError(fmt::format("in the case {}, {}", row.name, error.what()));
  }

  void lack(Row& row, const std::set<std::string>& features) {
    // The scheduler reaches every race that the queue's points do.
    const bool is_made_up_for =
        features == Features{"queue"} && link().features().contains("platform");
    row.verdict = a_.no_skips && !is_made_up_for ? Verdict::lacking : Verdict::skipped;
    row.outcome = fmt::format("needs {}", fmt::join(features, ", "));
  }

  void save(Row& row) const {
    row.saved = a_.save;
    if (row.saved.empty() && !a_.failures.empty()) {
      std::filesystem::create_directories(a_.failures);
      row.saved = std::filesystem::path(a_.failures) / fmt::format("conform-{}.json", a_.seed);
    }
    if (!row.saved.empty()) check::write_file(row.saved, row.scenario + '\n');
  }

  void excuse(Row& row) const {
    // A case that ran and could not be judged does not show that its fault is gone.
    if ((row.verdict == Verdict::skipped && row.runs > 0) || row.verdict == Verdict::lacking)
      return;
    const bool failed = row.verdict == Verdict::fail;
    if (known_faults_.contains(row.name)) {
      if (!failed) row.outcome = "it is listed as a known fault, but did not fail";
      row.verdict = failed ? Verdict::known : Verdict::gone;
    } else if (failed && a_.promises_only && row.promise.empty()) {
      row.verdict = Verdict::differs;
    }
  }

  const cli::Arguments& a_;
  std::vector<Case> cases_;
  std::vector<std::string_view> names_;
  const process::ScratchFolder scratch_;
  Adapter adapter_;
  std::ofstream trace_;
  std::set<std::string> known_faults_;
  std::unique_ptr<Link> link_;
};

}  // namespace
}  // namespace lockstep::conform

namespace lockstep::cli {
namespace {

int run_conform(const Arguments& arguments) {
  conform::Kit kit(arguments);
  if (arguments.list) {
    fmt::print("{}", kit.list());
    return exit_holds;
  }
  require_writable(arguments.junit);
  const Stopwatch watch;
  conform::Report report{.rows = {}, .seed = arguments.seed};
  const auto finish = [&] {
    report.seconds = watch.seconds();
    if (!arguments.junit.empty()) check::write_file(arguments.junit, report.junit());
  };
  try {
    kit.run(report);
  } catch (const std::exception& error) {
    report.rows.push_back({"adapter", conform::Verdict::error, error.what()});
    finish();
    throw;
  }
  finish();
  fmt::print("{}", arguments.json ? report.json() : report.text());
  return report.any_fails() ? exit_broken : report.is_unfinished() ? exit_unfinished : exit_holds;
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) {
  return lockstep::cli::run(argc, argv, lockstep::cli::run_conform);
}
