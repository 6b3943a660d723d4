// The table in docs/bugs.md: how soon each strategy finds each bug, given no scenario.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/program.hpp"

namespace lockstep::cli {
namespace {

using sim::detail::Sampling;

struct Trial {
  std::uint64_t schedules;
  double seconds;
  bool found;
};

/// One job, seeds from 1, in order of schedules.
std::vector<Trial> trials(Sampling sampling, std::uint64_t seeds, std::uint64_t most) {
  std::vector<Trial> all;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    const Stopwatch watch;
    const auto result =
        check::sample({.seed = seed, .schedules = most, .sampling = sampling, .harm_only = true});
    all.push_back({result.schedules, watch.seconds(), result.finding.has_value()});
  }
  std::ranges::sort(all, {}, &Trial::schedules);
  return all;
}

std::string median(const std::vector<Trial>& all) {
  const Trial& middle = all[all.size() / 2];
  return fmt::format("{}{}", middle.found ? "" : "over ", middle.schedules);
}

}  // namespace

void measure_bugs(const std::vector<std::string>& names) {
  fmt::print(
      "| Bug | random | pct | pos | blend | Median s | Worst s |\n|---|--:|--:|--:|--:|--:|--:|\n");
  for (const std::string& name : names) {
    check::switch_on(name);
    fmt::print("| `{}` |", name);
    for (const Sampling sampling : {Sampling::random, Sampling::pct, Sampling::pos}) {
      fmt::print(" {} |", median(trials(sampling, 7, 100'000)));
    }
    const auto blend = trials(Sampling::blend, 20, 2'000'000);
    fmt::print(" {} | {:.2f} | {}{:.2f} |\n", median(blend), blend[blend.size() / 2].seconds,
               blend.back().found ? "" : "over ", blend.back().seconds);
    std::fflush(stdout);
  }
}

}  // namespace lockstep::cli
