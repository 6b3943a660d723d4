// What is claimed of spec/algorithm.md: the theorems, that its rows can be reached, and the
// controls.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "catalogue/catalogue.hpp"
#include "cli/program.hpp"
#include "spec/proof/claim.hpp"
#include "spec/proof/faults.hpp"
#include "spec/proof/table_run.hpp"

namespace lockstep::proof {
namespace {

using table::Table;

constexpr std::size_t runs_to_search = 600'000;
constexpr std::size_t runs_to_reach_rows = 150'000;

bool is_proved(std::string_view promise) {
  return std::ranges::count(theorems, promise, &TheoremInfo::promise) != 0;
}

std::string explain(const Refutation& refutation) {
  return fmt::format("The proof fails to show that {}.\n{}\n", refutation.claim, refutation.state);
}

std::vector<Claim> prove_theorems() {
  Prover prover(Table::shipped());
  std::vector<Claim> claims;
  bool has_searched = false;
  for (const auto& [theorem, promise, result] : theorems) {
    const cli::Stopwatch watch;
    const auto refutation = prover.refute(theorem);
    Claim& claim =
        claims.emplace_back(Claim{std::string(promise), "Z3, algorithm", "none",
                                  refutation ? "not proved" : std::string(result), !refutation});
    if (refutation && !std::exchange(has_searched, true)) {
      const TableSearch search = search_table(Table::shipped(), runs_to_search);
      claim.detail = explain(*refutation) + '\n' +
                     (search.promise.empty() ? "No sampled run breaks a promise. If that state "
                                               "cannot be reached, the invariants in\n"
                                               "spec/proof/theorems.cpp have to say why.\n"
                                             : search.report);
    }
    claim.seconds = watch.seconds();
  }
  return claims;
}

Claim reach_every_row() {
  const Table& table = Table::shipped();
  const TableSearch search = search_table(table, runs_to_reach_rows);
  std::size_t rows = 0;
  std::vector<int> missed;
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    if (table.rows[i].is_outside_proof()) continue;
    ++rows;
    if (!search.taken[i]) missed.push_back(table.rows[i].source_line);
  }
  Claim claim{"(not vacuous)", "table, sampled", fmt::format("{} runs", runs_to_reach_rows),
              fmt::format("{} of {} rows are taken", rows - missed.size(), rows),
              missed.empty() && search.promise.empty()};
  if (!search.promise.empty()) {
    claim.result = "a run breaks " + search.promise;
    claim.detail = search.report;
  } else if (!missed.empty()) {
    claim.detail =
        fmt::format("No run takes these lines of algorithm.md: {}\n", fmt::join(missed, ", "));
  }
  return claim;
}

/// The fault must fail the proof. If `shows_run`, a run must show that the failure is a real one.
Claim control(const Fault& fault, std::string_view promise, bool shows_run, bool prints_run) {
  const Table table = fault.plant();
  Prover prover(table);
  std::optional<Refutation> refutation;
  for (const TheoremInfo& theorem : theorems) {
    if (theorem.promise == promise && !refutation) refutation = prover.refute(theorem.theorem);
  }
  Claim claim{std::string(promise), "Z3, control", fault.name,
              refutation ? "refuted" : "NOT refuted", refutation.has_value()};
  if (!refutation || !shows_run) return claim;
  const TableSearch search = search_table(table, runs_to_search);
  claim.holds = !search.promise.empty();
  claim.result += claim.holds ? ", and a run breaks " + search.promise : ", but no run fails";
  if (prints_run) claim.detail = explain(*refutation) + '\n' + search.report;
  return claim;
}

Claim every_needed_guard_has_a_control() {
  const auto catalogue = check::load_catalogue(cli::data_folder() / "bugs");
  std::vector<std::string> needed;
  std::vector<std::string> missing;
  for (const table::Row& row : Table::shipped().rows) {
    const auto entry = std::ranges::find(catalogue, "no-" + row.guard, &check::Entry::name);
    if (entry == catalogue.end() || !is_proved(entry->promise)) continue;
    needed.push_back(entry->name);
    if (std::ranges::count(faults(), entry->name, &Fault::name) == 0)
      missing.push_back(entry->name);
  }
  return {"(the guards)", "count", "those that the proved promises need",
          missing.empty() ? fmt::format("all {} have a control", needed.size())
                          : fmt::format("no control for {}", fmt::join(missing, ", ")),
          missing.empty()};
}

}  // namespace

std::vector<Job> algorithm_jobs(bool full) {
  std::vector<Job> jobs{{"algorithm induction", prove_theorems},
                        timed("algorithm rows", reach_every_row),
                        timed("the guards", every_needed_guard_has_a_control)};
  for (const Fault& fault : faults()) {
    if (!is_proved(fault.promise)) continue;
    const bool is_jdk = &fault == faults().data();
    const bool shows_run = full || fault.name.find(' ') != std::string::npos;
    jobs.push_back(timed("control " + fault.name, [=, &fault] {
      return control(fault, fault.promise, shows_run, /*prints_run=*/is_jdk);
    }));
  }
  jobs.push_back(timed("control core workers retire", [] {
    return control(fault_named("core workers retire"), "(the model)", false, false);
  }));
  return jobs;
}

}  // namespace lockstep::proof
