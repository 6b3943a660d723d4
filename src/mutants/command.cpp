// `lockstep bugs --mutants`: how many generated faults the checks notice, and which they do not.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <sstream>

#include "cli/program.hpp"
#include "kernel/random.hpp"
#include "mutants/mutant.hpp"
#include "mutants/trial.hpp"
#include "support/input_error.hpp"
#include "support/json_output.hpp"
#include "support/text_file.hpp"

namespace lockstep::mutants {
namespace {

using check::JsonValue;

constexpr std::uint64_t usual_schedules = 50'000;
constexpr std::string_view reasons_file = "proptests/bugs/survivors.txt";

const Mutant& mutant(int number) { return all_mutants()[static_cast<std::size_t>(number)]; }

/// The algorithm, its queues and its futures: the code that the simulator runs on several threads.
bool is_concurrent(int number) {
  const std::string_view file = mutant(number).file;
  return file.starts_with("detail/pool/") || file.starts_with("detail/queue/") ||
         file.starts_with("detail/future/") || file == "priority_queue.hpp" ||
         file == "compose.hpp" || file == "coroutine.hpp" || file == "task_group.hpp" ||
         file == "parallel_for.hpp" || file == "rejection.hpp";
}

/// From each mutant's name to why a user cannot see it.
std::map<std::string, std::string, std::less<>> load_reasons() {
  std::map<std::string, std::string, std::less<>> reasons;
  std::istringstream lines(
      check::read_file(std::filesystem::path(LOCKSTEP_CHECKOUT) / reasons_file));
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (line.starts_with('#')) continue;
    const std::size_t mark = line.find(" # ");
    const std::string name = line.substr(0, mark);
    if (mark == std::string::npos || std::ranges::count(all_mutants(), name, &Mutant::name) == 0) {
      throw check::InputError(fmt::format(
          "{}: this is not a mutant's name, \" # \" and a reason: {}", reasons_file, line));
    }
    reasons[name] = line.substr(mark + 3);
  }
  return reasons;
}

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

/// The mutants that the checker kills, with the schedules that it took.
std::map<int, std::uint64_t> killed_by_checker(std::vector<int> chosen, const CheckerBudget& budget,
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
  std::erase_if(chosen,
                [reasons = load_reasons()](int n) { return reasons.contains(mutant(n).name); });
  std::vector<std::map<int, std::uint64_t>> results;
  std::set<int> killed_by_any;
  for (std::size_t i = 0; i < kernel::sampling_names.size(); ++i) {
    const CheckerBudget budget{.generated = schedules,
                               .stored = (schedules / 2) + 1,
                               .sampling = static_cast<kernel::Sampling>(i)};
    results.push_back(killed_by_checker(chosen, budget, jobs));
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
  const std::set<std::string_view> files{"detail/pool/executor.hpp", "detail/pool/control_word.hpp",
                                         "detail/pool/worker.hpp",   "detail/pool/worker_set.hpp",
                                         "detail/pool/setters.hpp",  "rejection.hpp"};
  std::erase_if(chosen, [&, reasons = load_reasons()](int n) {
    return !files.contains(mutant(n).file) || reasons.contains(mutant(n).name);
  });
  // The kit spends most of its time waiting.
  const std::vector<bool> killed = give_to_kit(chosen, 4 * arguments.jobs);
  JsonValue survivors = JsonValue::list();
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (killed[i]) continue;
    const Mutant& m = mutant(chosen[i]);
    survivors.add(JsonValue::object().add("name", m.name).add("file", m.file).add("line", m.line));
    if (!arguments.json) fmt::print("{}\n    line {}\n", m.name, m.line);
  }
  const auto count = std::ranges::count(killed, true);
  JsonValue json = JsonValue::object().add("total", chosen.size()).add("killed", count);
  fmt::print("{}\n", arguments.json
                         ? json.add("survivors", survivors).text()
                         : fmt::format("The kit killed {} of {} mutants.", count, chosen.size()));
  return cli::exit_holds;
}

int run_mutants(const cli::Arguments& arguments) {
  const std::vector<int> chosen = choose(arguments);
  const std::uint64_t schedules = arguments.schedules.value_or(usual_schedules);
  if (arguments.kit) return score_kit(chosen, arguments);
  if (arguments.measure) return measure(chosen, schedules, arguments.jobs);
  const auto reasons = load_reasons();
  // A stored scenario for a narrow race needs about a thousand schedules, and there are dozens.
  const CheckerBudget budget{
      .generated = schedules, .stored = 2 * schedules, .sampling = check::default_sampling};
  const auto by_checker = killed_by_checker(chosen, budget, arguments.jobs);
  std::vector<int> left = chosen;
  std::erase_if(left, [&](int n) { return by_checker.contains(n); });
  // The tests spend about half of their time asleep.
  const std::vector<bool> by_tests = give_to_tests(left, 2 * arguments.jobs);

  JsonValue survivors = JsonValue::list();
  JsonValue only_by_tests = JsonValue::list();
  std::string text;
  std::size_t survived = 0;
  std::size_t unexplained = 0;
  auto visible = std::ranges::count_if(chosen, is_concurrent);
  for (std::size_t i = 0; i < left.size(); ++i) {
    const Mutant& m = mutant(left[i]);
    if (by_tests[i]) {
      only_by_tests.add(m.name);
      continue;
    }
    ++survived;
    const auto reason = reasons.find(m.name);
    const bool is_explained = reason != reasons.end();
    if (!is_explained) ++unexplained;
    if (is_explained && is_concurrent(left[i])) --visible;
    JsonValue json =
        JsonValue::object().add("name", m.name).add("file", m.file).add("line", m.line);
    survivors.add(is_explained ? json.add("reason", reason->second) : json);
    text += fmt::format("{}\n    line {}: {}\n", m.name, m.line,
                        is_explained ? reason->second : "NOT EXPLAINED");
  }
  const auto concurrent_by_checker = std::ranges::count_if(
      by_checker, [](const auto& entry) { return is_concurrent(entry.first); });

  if (arguments.json) {
    JsonValue json = JsonValue::object().add("verdict", unexplained == 0 ? "pass" : "fail");
    json.add("total", chosen.size())
        .add("killed", chosen.size() - survived)
        .add("killed_by_checker", by_checker.size());
    json.add("concurrent", JsonValue::object()
                               .add("total", std::ranges::count_if(chosen, is_concurrent))
                               .add("visible", visible)
                               .add("killed_by_checker", concurrent_by_checker));
    fmt::print("{}\n",
               json.add("survivors", survivors).add("killed_by_tests", only_by_tests).text());
  } else {
    fmt::print(
        "{}{}Killed {} of {} mutants: {} by the checker, and {} more by the library's tests.\n",
        text, text.empty() ? "" : "\n", chosen.size() - survived, chosen.size(), by_checker.size(),
        left.size() - survived);
    fmt::print("In concurrent code the checker alone killed {} of the {} that a user could see.\n",
               concurrent_by_checker, visible);
    fmt::print("Of the {} survivors, {} are not explained in {}.\n", survived, unexplained,
               reasons_file);
  }
  return unexplained == 0 ? cli::exit_holds : cli::exit_broken;
}

}  // namespace
}  // namespace lockstep::mutants

int main(int argc, char** argv) {
  return lockstep::cli::run(argc, argv, lockstep::mutants::run_mutants);
}
