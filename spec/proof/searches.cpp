// The exhaustive searches of the C++, and their comparison with runs of the table.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "check/run/search.hpp"
#include "check/scenario/files.hpp"
#include "cli/program.hpp"
#include "spec/proof/claim.hpp"
#include "spec/proof/faults.hpp"
#include "spec/proof/table_run.hpp"

namespace lockstep::proof {
namespace {

constexpr std::size_t runs_of_table = 20'000;

std::string join(const std::set<std::string>& words) {
  return fmt::format("{}", fmt::join(words, ", "));
}

Claim compare(const std::string& name, const std::set<std::string>& spec,
              const std::set<std::string>& code) {
  Claim claim{"(same outcomes)", "table = C++", name, fmt::format("the same {}", spec.size()),
              spec == code};
  if (claim.holds) return claim;
  std::set<std::string> only_spec;
  std::set<std::string> only_code;
  std::ranges::set_difference(spec, code, std::inserter(only_spec, only_spec.end()));
  std::ranges::set_difference(code, spec, std::inserter(only_code, only_code.end()));
  claim.result =
      fmt::format("only the table: [{}]; only C++: [{}]", join(only_spec), join(only_code));
  return claim;
}

Claim code_claim(const std::string& name, std::size_t preemptions,
                 const check::SearchResult& code) {
  Claim claim{"all",   "C++ search",  fmt::format("{}, {} preemptions", name, preemptions),
              "holds", code.finished, code.states};
  if (code.finding && code.finding->outcome.failure)
    claim.result = "breaks " + code.finding->outcome.failure->kind;
  return claim;
}

/// Searches one scenario on both sides, and compares what each can end in.
std::vector<Claim> tie(const std::filesystem::path& file, bool full) {
  const check::Scenario scenario = check::load_scenario(file);
  const std::string name = file.stem();
  // One more preemption costs ten to thirty times as much.
  const std::size_t preemptions = full ? 4 : 3;

  const cli::Stopwatch watch;
  const auto code = check::exhaust({.scenarios = {scenario}}, preemptions);
  Claim in_code = code_claim(name, preemptions, code);
  in_code.seconds = watch.seconds();

  // The table's runs have no bound on preemptions, so some of their outcomes may lie beyond ours.
  const TableSearch spec = search_table(table::Table::shipped(), runs_of_table, scenario);
  std::set<std::string> reached = code.outcomes;
  for (std::uint64_t seed = 1;
       seed <= 100 && !std::ranges::includes(reached, spec.reached.outcomes); ++seed) {
    reached.merge(
        check::sample(
            {.scenarios = {scenario}, .seed = seed, .schedules = 20'000, .want_outcomes = true})
            .outcomes);
  }
  Claim same = compare(name, spec.reached.outcomes, reached);
  same.holds = same.holds && spec.promise.empty();
  same.detail = spec.report;
  if (reached != code.outcomes)
    same.result += fmt::format(", {} of them by sampling", reached.size() - code.outcomes.size());
  return {in_code, same};
}

/// For scenarios with steps that a run of the table lacks, such as futures and cancelling.
Claim search_code(const std::filesystem::path& file, std::size_t preemptions) {
  const auto code = check::exhaust(
      {.scenarios = {check::load_scenario(file)}, .spurious_wake = true}, preemptions);
  return code_claim(file.stem(), preemptions, code);
}

Claim drift_is_noticed() {
  const auto scenario = check::load_scenario(cli::data_folder() / "spec/scenarios/back-out.json");
  // This table breaks no promise, and only the outcomes show that it differs.
  const Fault fails_task{"", "", {{"call_execute.reject", "reject task", "fail task"}}};
  const TableSearch spec = search_table(fails_task.plant(), runs_of_table, scenario);
  const bool differ =
      spec.reached.outcomes != check::exhaust({.scenarios = {scenario}}, 3).outcomes;
  return {"(same outcomes)", "control", "a table that fails a rejected task",
          differ ? "found" : "NOT found", differ && spec.promise.empty()};
}

}  // namespace

std::vector<Job> search_jobs(bool full) {
  std::vector<Job> jobs;
  const std::filesystem::directory_iterator folder(cli::data_folder() / "spec/scenarios");
  for (const auto& file : std::set<std::filesystem::path>(begin(folder), end(folder))) {
    if (file.extension() == ".json") jobs.push_back({file.stem(), [=] { return tie(file, full); }});
  }
  const std::filesystem::directory_iterator others(cli::data_folder() /
                                                   "spec/scenarios/searched-only");
  for (const auto& file : std::set<std::filesystem::path>(begin(others), end(others)))
    jobs.push_back(timed(file.stem(), [=] { return search_code(file, full ? 3 : 2); }));
  jobs.push_back(timed("same outcomes", drift_is_noticed));
  return jobs;
}

}  // namespace lockstep::proof
