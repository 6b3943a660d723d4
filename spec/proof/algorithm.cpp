// What is claimed of the table: the theorems, that its rows can be reached, and the
// controls.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "check/scenario/files.hpp"
#include "cli/program.hpp"
#include "faults/catalogue/catalogue.hpp"
#include "spec/proof/claim.hpp"
#include "spec/proof/faults.hpp"
#include "spec/proof/table_run.hpp"

namespace lockstep::proof {
namespace {

using table::Table;

constexpr std::size_t runs_to_search = 600'000;
constexpr std::size_t runs_to_reach_rows = 150'000;

const std::vector<Theorem>& theorems() {
  static const std::vector<Theorem> all = [] {
    std::vector<Theorem> list;
    for (const auto part :
         {count_theorems, task_theorems, termination_theorems, admission_theorems,
          core_floor_theorems, interrupt_theorems, timer_theorems, model_theorems})
      std::ranges::move(part(), std::back_inserter(list));
    return list;
  }();
  return all;
}

std::string explain(const Refutation& refutation) {
  return fmt::format("The proof fails to show that {}.\n{}\n", refutation.claim, refutation.state);
}

std::vector<Claim> prove_theorems() {
  Prover prover(Table::shipped());
  std::vector<Claim> claims;
  bool has_searched = false;
  for (const Theorem& theorem : theorems()) {
    const cli::Stopwatch watch;
    Claim& claim = claims.emplace_back(Claim{std::string(theorem.promise), "Z3, algorithm", "none",
                                             fmt::format("proved: {}", theorem.name), true});
    for (const table::Bits kind : theorem.kinds) {
      const auto refutation = prover.refute(theorem, kind);
      if (!refutation) continue;
      claim.holds = false;
      claim.result = "not " + claim.result;
      if (std::exchange(has_searched, true)) break;
      const TableSearch search = search_table(Table::shipped(), runs_to_search, std::vector{kind});
      claim.detail = explain(*refutation) + '\n' +
                     (search.promise.empty() ? "No sampled run breaks a promise. If that state "
                                               "cannot be reached, the invariants in\n"
                                               "spec/proof/theorems have to say why.\n"
                                             : search.report);
      break;
    }
    claim.seconds = watch.seconds();
  }
  return claims;
}

Claim reach_every_row() {
  const Table& table = Table::shipped();
  TableSearch search = search_table(table, runs_to_reach_rows, Theorem().kinds);
  std::vector<bool> taken = search.reached.rows;
  // For rows that generated scenarios seldom reach.
  std::vector<std::string> scenarios{R"({"pool": {"core": 1, "max": 1}, "failing_thread_starts": 1,
      "clients": [["execute a", "set_keep_alive 0"], ["shutdown_now"]], "tasks": {"a": ["throw"]}})"};
  for (const Fault& fault : faults()) scenarios.push_back(fault.scenario);
  for (const std::string& scenario : scenarios) {
    if (scenario.empty() || !search.promise.empty()) continue;
    search = search_table(table, runs_to_reach_rows, check::parse_scenario(scenario));
    for (std::size_t i = 0; i < taken.size(); ++i) taken[i] = taken[i] || search.reached.rows[i];
  }
  std::vector<std::string> missed;
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    if (!taken[i]) missed.push_back(table.rows[i].place());
  }
  Claim claim{
      "(not vacuous)", "table, sampled", fmt::format("{} runs", runs_to_reach_rows),
      fmt::format("{} of {} rows are taken", table.rows.size() - missed.size(), table.rows.size()),
      missed.empty() && search.promise.empty()};
  if (!search.promise.empty()) {
    claim.result = "a run breaks " + search.promise;
    claim.detail = search.report;
  } else if (!missed.empty()) {
    claim.detail = fmt::format("No run takes these rows: {}\n", fmt::join(missed, ", "));
  }
  return claim;
}

/// The fault must fail its theorem. If `shows_run`, a run must show that the failure is a real one.
Claim control(const Fault& fault, bool shows_run, bool prints_run) {
  const Table table = fault.plant();
  const Theorem& theorem = theorems().at(std::size_t(
      std::ranges::find(theorems(), fault.theorem, &Theorem::name) - theorems().begin()));
  const auto refutation = Prover(table).refute(theorem, fault.kind);
  Claim claim{std::string(theorem.promise), "Z3, control", fault.name,
              refutation ? "refuted" : "NOT refuted", refutation.has_value()};
  if (!refutation || !shows_run) return claim;
  const TableSearch search =
      fault.scenario.empty()
          ? search_table(table, runs_to_search, std::vector{fault.kind})
          : search_table(table, runs_to_search, check::parse_scenario(fault.scenario));
  claim.holds = !search.promise.empty();
  claim.result += claim.holds ? ", and a run breaks " + search.promise : ", but no run fails";
  if (prints_run) claim.detail = explain(*refutation) + '\n' + search.report;
  return claim;
}

Claim everything_has_a_control() {
  const auto catalogue = check::load_catalogue(cli::data_folder() / "bugs");
  std::set<std::string> needed;
  std::vector<std::string> missing;
  for (const table::Row& row : Table::shipped().rows) {
    const auto bug = std::ranges::find(catalogue, "no-" + row.guard, &check::CatalogueEntry::name);
    if (bug == catalogue.end() || bug->is_harmless() || !needed.insert(bug->name).second) continue;
    if (std::ranges::count(faults(), bug->name, &Fault::name) == 0) missing.push_back(bug->name);
  }
  for (const Theorem& theorem : theorems()) {
    if (std::ranges::count(faults(), theorem.name, &Fault::theorem) == 0)
      missing.emplace_back(theorem.name);
  }
  return {"(the guards)", "count", "each theorem, and each needed guard",
          missing.empty()
              ? fmt::format("all {} and {} have a control", theorems().size(), needed.size())
              : fmt::format("no control for {}", fmt::join(missing, ", ")),
          missing.empty()};
}

}  // namespace

bool is_proved(const std::string& theorem) {
  const auto found = std::ranges::find(theorems(), theorem, &Theorem::name);
  Prover prover(Table::shipped());
  return found != theorems().end() && std::ranges::none_of(Theorem().kinds, [&](table::Bits kind) {
           return prover.refute(basic_theorem(), kind) || prover.refute(*found, kind);
         });
}

std::vector<Job> algorithm_jobs(bool full) {
  std::vector<Job> jobs{{"algorithm induction", prove_theorems},
                        timed("algorithm rows", reach_every_row),
                        timed("the guards", everything_has_a_control)};
  for (const Fault& fault : faults()) {
    const bool is_jdk = &fault == faults().data();
    jobs.push_back(timed("control " + fault.name, [=, &fault] {
      return control(fault, /*shows_run=*/full || is_jdk, /*prints_run=*/is_jdk);
    }));
  }
  return jobs;
}

}  // namespace lockstep::proof
