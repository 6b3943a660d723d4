// `lockstep bugs --mutants`: how many generated faults the checks notice, and which they do not.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>
#include <set>

#include "cli/program.hpp"
#include "engine/kernel/random.hpp"
#include "faults/mutants/mutant.hpp"
#include "faults/mutants/score.hpp"
#include "faults/mutants/trial.hpp"
#include "support/input_error.hpp"

namespace lockstep::mutants {
namespace {

constexpr std::uint64_t usual_schedules = 10'000;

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

/// Keeps those that are in survivors.txt, or those that are not.
void keep_if_listed_is(bool wanted, Mutants& mutants) {
  std::erase_if(mutants, [&, listed = listed_survivors()](int n) {
    return std::ranges::binary_search(listed, n) != wanted;
  });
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
  keep_if_listed_is(false, chosen);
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

int print_score(std::string_view check, Mutants tried, const Mutants& killed, bool as_object) {
  const std::size_t total = tried.size();
  std::erase_if(tried, [&](int n) { return std::ranges::binary_search(killed, n); });
  if (as_object) {
    fmt::print(
        "{}\n",
        json_text({{"total", total}, {"killed", killed.size()}, {"survivors", as_json(tried)}}));
  } else {
    for (const int n : tried) fmt::print("{}\n    line {}\n", mutant(n).name, mutant(n).line);
    fmt::print("The {} killed {} of {} mutants.\n", check, killed.size(), total);
  }
  return cli::exit_holds;
}

int score_proof(const Mutants& chosen, const cli::Arguments& arguments) {
  Mutants reached;
  const Mutants refused = refused_by_proof(chosen, arguments.jobs, &reached);
  return print_score("proof", reached, refused, arguments.json);
}

/// Only the algorithm's own files count: a port has its own queue, futures and platform.
int score_kit(std::vector<int> chosen, const cli::Arguments& arguments) {
  const std::set<std::string_view> files{
      "detail/pool/executor.hpp",  "detail/pool/control_word.hpp",
      "detail/pool/worker.hpp",    "detail/pool/worker_set.hpp",
      "detail/pool/pool_core.hpp", "detail/pool/worker_thread.hpp",
      "detail/pool/setters.hpp",   "rejection.hpp"};
  std::erase_if(chosen, [&](int n) { return !files.contains(mutant(n).file); });
  keep_if_listed_is(false, chosen);
  // The kit spends most of its time waiting.
  return print_score("kit", chosen, killed_by_kit(chosen, 4 * arguments.jobs), arguments.json);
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

/// Each check gets the mutants that those before it did not kill. The short ones come first.
void sweep(Score& score, std::uint64_t schedules, const cli::Arguments& arguments) {
  const std::size_t jobs = arguments.jobs;
  const Mutants& alive = score.alive;
  const std::string only = arguments.checker_only ? "checker" : arguments.only_check;
  if (!only.empty() && std::ranges::count(check_names, only) == 0)
    throw check::InputError(
        check::unknown("check", only, {check_names.begin(), check_names.end()}));
  const auto give = [&](Check check, const auto& kill, const auto&... with) {
    if (only.empty() || only == check_names[static_cast<std::size_t>(check)])
      score.add(check, kill(with...));
  };
  give(Check::checker, killed_by_checker, alive, (schedules / 50) + 1, jobs);
  give(Check::explored_tests, killed_by_explored_tests, alive, (schedules / 20'000) + 1, jobs);
  give(Check::checker, killed_by_checker, alive, schedules, jobs);
  // These tests spend about half of their time asleep.
  give(Check::service_tests, killed_under_sanitizer, "service-tests", alive, 2 * jobs);
  give(Check::real_threads, killed_on_real_threads, alive, 2 * jobs);
  give(Check::sanitizer, killed_under_sanitizer, "tests", alive, 2 * jobs);
  give(Check::proof, refused_by_proof, alive, jobs, nullptr);
  give(Check::explored_scenarios, killed_by_explored, "scenarios", alive, (schedules / 20) + 1,
       jobs);
  give(Check::explored_tests, killed_by_explored, "narrow_races", alive, (schedules / 2) + 1, jobs);
  // Any edit changes what a seed samples, and so a short search may lose a mutant that it killed.
  give(Check::explored_tests, killed_by_explored_tests, score.new_survivors(),
       (schedules / 200) + 1, jobs);
  give(Check::explored_scenarios, killed_by_explored, "scenarios", score.new_survivors(),
       (schedules / 2) + 1, jobs);
  give(Check::explored_tests, killed_by_explored, "narrow_races", score.new_survivors(),
       5 * schedules, jobs);
}

int run_mutants(const cli::Arguments& arguments) {
  // The tests that it starts read files of the checkout by relative paths, as they do under CTest.
  std::filesystem::current_path(LOCKSTEP_CHECKOUT);
  Mutants chosen = choose(arguments);
  const std::uint64_t schedules = arguments.schedules.value_or(usual_schedules);
  if (arguments.kit) return score_kit(chosen, arguments);
  if (arguments.proof) return score_proof(chosen, arguments);
  if (arguments.measure) return measure(chosen, schedules, arguments.jobs);
  if (arguments.verdict_only || arguments.survivors) keep_if_listed_is(arguments.survivors, chosen);
  Score score(chosen);
  sweep(score, schedules, arguments);
  if (arguments.refresh) score.save_survivors();
  fmt::print("{}", arguments.json ? json_text(score.json()) + '\n' : score.text());
  return score.new_survivors().empty() ? cli::exit_holds : cli::exit_broken;
}

}  // namespace
}  // namespace lockstep::mutants

int main(int argc, char** argv) {
  return lockstep::cli::run(argc, argv, lockstep::mutants::run_mutants);
}
