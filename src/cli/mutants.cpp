// `lockstep bugs --mutants`: how many generated faults the checks notice, and which they do not.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "cli/program.hpp"
#include "engine/kernel/random.hpp"
#include "faults/mutants/mutant.hpp"
#include "faults/mutants/score.hpp"
#include "faults/mutants/trial.hpp"
#include "support/input_error.hpp"
#include "support/json.hpp"

namespace lockstep::mutants {
namespace {

using check::JsonValue;

constexpr std::uint64_t usual_schedules = 50'000;

std::vector<int> choose(const cli::Arguments& arguments) {
  std::vector<int> chosen(all_mutants().size());
  std::iota(chosen.begin(), chosen.end(), 0);
  std::erase_if(chosen, [&](int n) {
    return mutant(n).name.find(arguments.filter) == std::string_view::npos;
  });
  for (const std::string& name : arguments.operands) {
    if (std::ranges::count(all_mutants(), name, &Mutant::name) == 0)
      throw check::InputError("there is no mutant " + check::in_quotes(name));
  }
  std::erase_if(chosen, [&](int n) {
    return !arguments.operands.empty() &&
           std::ranges::count(arguments.operands, mutant(n).name) == 0;
  });
  if (chosen.empty())
    throw check::InputError("--filter " + check::in_quotes(arguments.filter) +
                            " matches no mutant");
  if (arguments.sample && *arguments.sample < chosen.size()) {
    // By a hash of the name, so that a new mutant does not change which others are drawn.
    std::ranges::sort(chosen, {}, [&](int n) {
      return std::accumulate(mutant(n).name.begin(), mutant(n).name.end(), arguments.seed,
                             kernel::mix);
    });
    chosen.resize(*arguments.sample);
    std::ranges::sort(chosen);
  }
  return chosen;
}

void erase_explained(Mutants& mutants) {
  std::erase_if(mutants,
                [reasons = load_reasons()](int n) { return reasons.contains(mutant(n).name); });
}

/// The mutants that the checker kills, with the schedules that it took.
std::map<int, std::uint64_t> schedules_to_kill(std::vector<int> chosen, const CheckerBudget& budget,
                                               std::size_t jobs) {
  const std::vector<bool> differs = survey_checker(budget);
  std::erase_if(chosen, [&](int n) { return !differs[static_cast<std::size_t>(n)]; });
  const auto results = give_to_checker(chosen, budget, jobs);
  std::map<int, std::uint64_t> killed;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (const auto& schedules = results[i]) killed[chosen[i]] = *schedules;
  }
  return killed;
}

/// Compares the strategies on the mutants that any of them kills. A miss counts as the whole
/// budget.
int measure(std::vector<int> chosen, std::uint64_t schedules, std::size_t jobs) {
  erase_explained(chosen);
  std::vector<std::map<int, std::uint64_t>> results;
  std::set<int> killed_by_any;
  for (std::size_t i = 0; i < kernel::sampling_names.size(); ++i) {
    const CheckerBudget budget{.generated = schedules,
                               .stored = (schedules / 2) + 1,
                               .sampling = static_cast<kernel::Sampling>(i)};
    results.push_back(schedules_to_kill(chosen, budget, jobs));
    for (const auto& [number, taken] : results.back()) killed_by_any.insert(number);
  }
  fmt::print("| Strategy | Killed, of {} | Mean schedules | Geometric mean |\n|---|--:|--:|--:|\n",
             killed_by_any.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    double sum = 0;
    double sum_of_logs = 0;
    for (const int number : killed_by_any) {
      const auto taken =
          static_cast<double>(results[i].contains(number) ? results[i][number] : schedules * 3 / 2);
      sum += taken;
      sum_of_logs += std::log(taken);
    }
    const auto count = static_cast<double>(killed_by_any.size());
    fmt::print("| `{}` | {} | {:.0f} | {:.1f} |\n", kernel::sampling_names[i], results[i].size(),
               sum / count, std::exp(sum_of_logs / count));
  }
  return cli::exit_holds;
}

/// Only the algorithm's own files count: a port has its own queue, futures and platform.
int score_kit(std::vector<int> chosen, const cli::Arguments& arguments) {
  const std::set<std::string_view> files{
      "detail/pool/executor.hpp",  "detail/pool/control_word.hpp",
      "detail/pool/worker.hpp",    "detail/pool/worker_set.hpp",
      "detail/pool/pool_core.hpp", "detail/pool/worker_thread.hpp",
      "detail/pool/setters.hpp",   "rejection.hpp"};
  std::erase_if(chosen, [&](int n) { return !files.contains(mutant(n).file); });
  erase_explained(chosen);
  // The kit spends most of its time waiting.
  const Mutants killed = killed_by_kit(chosen, 4 * arguments.jobs);
  JsonValue survivors = JsonValue::list();
  for (const int number : chosen) {
    if (std::ranges::binary_search(killed, number)) continue;
    const Mutant& m = mutant(number);
    survivors.add(JsonValue::object().add("name", m.name).add("file", m.file).add("line", m.line));
    if (!arguments.json) fmt::print("{}\n    line {}\n", m.name, m.line);
  }
  const auto count = killed.size();
  JsonValue json = JsonValue::object().add("total", chosen.size()).add("killed", count);
  fmt::print("{}\n", arguments.json
                         ? json.add("survivors", survivors).text()
                         : fmt::format("The kit killed {} of {} mutants.", count, chosen.size()));
  return cli::exit_holds;
}

Mutants killed_by_checker(const Mutants& mutants, std::uint64_t schedules, std::size_t jobs) {
  // A stored scenario for a narrow race needs about a thousand schedules, and there are dozens.
  const CheckerBudget budget{
      .generated = schedules, .stored = 2 * schedules, .sampling = check::default_sampling};
  Mutants killed;
  for (const auto& [number, taken] : schedules_to_kill(mutants, budget, jobs))
    killed.push_back(number);
  return killed;
}

/// Each check gets the mutants that those before it did not kill.
void give_to_seeded_checks(Mutants mutants, std::uint64_t schedules,
                           const cli::Arguments& arguments, Score& score) {
  if (mutants.empty()) return;
  const std::size_t jobs = arguments.jobs;
  const auto add = [&](Check check, const Mutants& killed) {
    score.add(check, killed);
    std::erase_if(mutants, [&](int number) { return std::ranges::binary_search(killed, number); });
  };
  add(Check::checker, killed_by_checker(mutants, schedules, jobs));
  if (arguments.checker_only) return;
  add(Check::explored_scenarios,
      killed_by_explored("scenarios", mutants, (schedules / 20) + 1, jobs));
  add(Check::explored_tests,
      killed_by_explored("narrow_races", mutants, (schedules / 5) + 1, jobs));
  add(Check::explored_tests,
      killed_by_explored_tests(mutants, (schedules / 20'000) + 1, Tests::all, jobs));
}

void give_to_real_threads(Tests tests, std::size_t jobs, Score& score) {
  // These tests spend about half of their time asleep.
  score.add(Check::real_threads, killed_on_real_threads(score.unexplained(), tests, 2 * jobs));
}

/// A sweep spends most of its time on checks that come before the one that kills. These short
/// checks spare it that, but take kills from the others, so the score no longer compares them.
void give_to_short_checks(std::uint64_t schedules, std::size_t jobs, Score& score) {
  score.add(Check::checker, killed_by_checker(score.unexplained(), (schedules / 50) + 1, jobs));
  score.add(Check::explored_tests,
            killed_by_explored_tests(score.unexplained(), (schedules / 20'000) + 1, Tests::reaching,
                                     jobs));
  give_to_real_threads(Tests::reaching, jobs, score);
}

Score sweep(Mutants chosen, std::uint64_t schedules, const cli::Arguments& arguments) {
  if (arguments.verdict_only) erase_explained(chosen);
  Score score(std::move(chosen), load_reasons());
  if (arguments.verdict_only) give_to_short_checks(schedules, arguments.jobs, score);
  // Nearly all of these use up any budget. A small one still shows an explanation that is far
  // wrong.
  give_to_seeded_checks(score.explained(), (schedules / 10) + 1, arguments, score);
  give_to_seeded_checks(score.unexplained(), schedules, arguments, score);
  if (!arguments.checker_only) give_to_real_threads(Tests::all, arguments.jobs, score);
  return score;
}

int run_mutants(const cli::Arguments& arguments) {
  const Mutants chosen = choose(arguments);
  const std::uint64_t schedules = arguments.schedules.value_or(usual_schedules);
  if (arguments.kit) return score_kit(chosen, arguments);
  if (arguments.measure) return measure(chosen, schedules, arguments.jobs);
  const Score score = sweep(chosen, schedules, arguments);
  fmt::print("{}", arguments.json ? score.json() : score.text());
  return score.unexplained().empty() ? cli::exit_holds : cli::exit_broken;
}

}  // namespace
}  // namespace lockstep::mutants

int main(int argc, char** argv) {
  return lockstep::cli::run(argc, argv, lockstep::mutants::run_mutants);
}
