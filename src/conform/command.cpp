// `lockstep conform`: plays each case against an adapter.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "cli/program.hpp"
#include "conform/cases.hpp"
#include "conform/report.hpp"
#include "support/json_input.hpp"
#include "support/text_file.hpp"

namespace lockstep::conform {
namespace {

using check::InputError;

class Kit {
 public:
  explicit Kit(const cli::Arguments& arguments) : a_(arguments), cases_(exact_cases()) {
    std::ranges::move(race_cases(), std::back_inserter(cases_));
    for (const Case& part : cases_) {
      if (std::ranges::count(names_, part.name) == 0) names_.emplace_back(part.name);
    }
    names_.emplace_back("generated");
    cli::require_writable(a_.junit);
    choose_adapter();
  }

  Report run() {
    const cli::Stopwatch watch;
    Report report{.rows = {}, .seed = a_.seed};
    cli::Progress progress;
    for (const auto name : a_.filter.empty() ? names_ : std::vector{known_name(a_.filter)}) {
      Row& row = report.rows.emplace_back(Row{std::string(name)});
      name == "generated" ? play_generated(row) : play_parts(row);
      excuse(row);
      progress.show(report.rows.size(), "cases");
    }
    if (link_) link_->close();
    report.seconds = watch.seconds();
    return report;
  }

 private:
  [[nodiscard]] std::string_view known_name(const std::string& given) const {
    const Words words = split(check::lower_case(given));
    const auto found = std::ranges::find(names_, words.size() == 1 ? words[0] : given);
    if (found == names_.end()) throw InputError(check::unknown("case", given, names_));
    return *found;
  }

  void choose_adapter() {
    if (a_.operands.empty() == a_.after_dashes.empty())
      throw InputError("give either cpp, jdk or ruby, or -- COMMAND...");
    const std::string name = a_.operands.empty() ? "" : check::lower_case(a_.operands[0]);
    if (!a_.bug.empty() && name != "cpp") throw InputError("--bug is only for cpp");
    const auto ports = cli::data_folder() / "spec" / "ports";
    if (name.empty()) {
      command_ = a_.after_dashes;
    } else if (name == "cpp" && a_.bug.empty()) {
      command_ = {cli::sibling("lockstep-adapter")};
    } else if (name == "cpp") {
      command_ = {cli::sibling("lockstep-adapter-bugs"), find_entry(cli::catalogue(), a_.bug).name};
    } else if (name == "jdk") {
      command_ = {"java", "-XX:+UseSerialGC", ports / "jdk" / "Adapter.java"};
    } else if (name == "ruby") {
      command_ = {"ruby", ports / "ruby" / "adapter.rb"};
    } else {
      throw InputError(check::unknown("port", name, {"cpp", "jdk", "ruby"}));
    }
    if (!a_.known_faults.empty()) {
      read_known_faults(a_.known_faults);
    } else if (name == "jdk" || name == "ruby") {
      read_known_faults(ports / name / "known-faults.json");
    }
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
    if (!link_) link_ = std::make_unique<Link>(command_);
    return *link_;
  }

  void play(const Case& part, Row& row) {
    std::optional<Session> session;
    try {
      for (std::size_t round = 0;; ++round) {
        ++row.runs;
        Session& current = session.emplace(link(), part.pool, round);
        part.play(current);
        current.wind_down();
        if (!current.wants_another_round()) return;
      }
    } catch (const Mismatch& mismatch) {
      if (!session) throw InputError("the adapter did not answer pool with ready");
      row = {row.name, Verdict::fail, mismatch.what, part.guards, session->transcript(), row.runs};
      link_.reset();  // Threads of the failed pool may be anywhere.
    } catch (const InputError& error) {
      throw InputError(fmt::format("in the case {}, {}", row.name, error.what()));
    }
  }

  void play_parts(Row& row) {
    std::set<std::string> lacking;
    for (const Case& part : cases_) {
      if (part.name != row.name || row.verdict == Verdict::fail) continue;
      Words needs = split(part.needs);
      std::ranges::move(needs_of(part.pool), std::back_inserter(needs));
      std::erase_if(needs,
                    [&](const std::string& need) { return link().features().contains(need); });
      lacking.insert(needs.begin(), needs.end());
      if (needs.empty()) play(part, row);
    }
    if (row.verdict == Verdict::fail) return;
    row.verdict = lacking.empty() ? Verdict::pass : Verdict::skipped;
    row.outcome = !lacking.empty() ? fmt::format("needs {}", fmt::join(lacking, ", "))
                  : row.runs == 1  ? "as expected"
                                   : fmt::format("as expected in {} runs", row.runs);
  }

  void play_generated(Row& row) {
    const Features features = link().features();
    const cli::Stopwatch watch;
    const double seconds = a_.time ? a_.time->count() : a_.schedules ? 1e9 : 3;
    for (std::uint64_t n = 0; n != a_.schedules && watch.seconds() < seconds; ++n) {
      play(generated_case(kernel::mix(a_.seed, n), features, known_faults_), row);
      if (row.verdict == Verdict::fail) return;
    }
    row.verdict = row.runs == 0 ? Verdict::skipped : Verdict::pass;
    row.outcome = row.runs == 0 ? "none asked for"
                                : fmt::format("every promise held in {} scenarios", row.runs);
  }

  void excuse(Row& row) const {
    if (!known_faults_.contains(row.name)) return;
    if (row.verdict != Verdict::fail)
      row.outcome = "it is listed as a known fault, but did not fail";
    row.verdict = row.verdict == Verdict::fail ? Verdict::known : Verdict::gone;
  }

  const cli::Arguments& a_;
  std::vector<Case> cases_;
  std::vector<std::string_view> names_;
  process::Command command_;
  std::set<std::string> known_faults_;
  std::unique_ptr<Link> link_;
};

}  // namespace
}  // namespace lockstep::conform

namespace lockstep::cli {
namespace {

int run_conform(const Arguments& arguments) {
  const conform::Report report = conform::Kit(arguments).run();
  if (!arguments.junit.empty()) check::write_file(arguments.junit, report.junit());
  fmt::print("{}", arguments.json ? report.json() : report.text());
  return report.passes() ? exit_holds : exit_broken;
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) {
  return lockstep::cli::run(argc, argv, lockstep::cli::run_conform);
}
