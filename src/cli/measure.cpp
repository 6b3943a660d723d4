// The table in docs/bugs.md: how soon each strategy finds each bug, given no scenario.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/program.hpp"

namespace lockstep::cli {
namespace {

using kernel::Sampling;

struct Trial {
  std::uint64_t schedules;
  double seconds;
  bool found;
};

/// One job, seeds from 1, in order of schedules.
std::vector<Trial> trials(Sampling sampling) {
  std::vector<Trial> all;
  for (std::uint64_t seed = 1; seed <= 7; ++seed) {
    const Stopwatch watch;
    const auto result = check::sample(
        {.seed = seed, .schedules = 1'000'000, .sampling = sampling, .harm_only = true});
    all.push_back({result.schedules, watch.seconds(), result.finding.has_value()});
  }
  std::ranges::sort(all, {}, &Trial::schedules);
  return all;
}

}  // namespace

void measure_bugs(const std::vector<std::string>& names) {
  fmt::print(
      "| Bug | random | pct | pos | blend | Median s | Worst s |\n|---|--:|--:|--:|--:|--:|--:|\n");
  for (const std::string& name : names) {
    check::switch_on(name);
    fmt::print("| `{}` |", name);
    std::string times;
    for (const Sampling sampling :
         {Sampling::random, Sampling::pct, Sampling::pos, Sampling::blend}) {
      const std::vector<Trial> all = trials(sampling);
      const Trial& middle = all[all.size() / 2];
      fmt::print(" {}{} |", middle.found ? "" : "over ", middle.schedules);
      if (sampling != check::default_sampling) continue;
      times = fmt::format("{:.2f} | {}{:.2f}", middle.seconds, all.back().found ? "" : "over ",
                          std::ranges::max(all, {}, &Trial::seconds).seconds);
    }
    fmt::print(" {} |\n", times);
    std::fflush(stdout);
  }
}

}  // namespace lockstep::cli
