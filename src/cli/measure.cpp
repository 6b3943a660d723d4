// The table in docs/bugs.md: how soon each strategy finds each bug, given no scenario.
#include <fmt/format.h>

#include <algorithm>

#include "check/json_input.hpp"
#include "cli/commands.hpp"
#include "cli/program.hpp"
#include "process/child.hpp"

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

/// The same generator on real threads: the median of three seeds, in rounds.
std::string stress_rounds(const std::string& bug) {
  std::vector<Trial> all;
  for (const char* seed : {"1", "2", "3"}) {
    const process::ScratchFolder scratch;
    const auto finished =
        process::run({sibling("lockstep-stress-bugs"), "stress", "--json", "--bug", bug, "--seed",
                      seed, "--rounds", "10000", "--failures", scratch.path()},
                     process::Errors::dropped);
    const check::Json json = check::parse_json(finished.output);
    all.push_back({check::Field(json).at("rounds").number(), 0, finished.status == exit_broken});
  }
  std::ranges::sort(all, {}, &Trial::schedules);
  return median(all);
}

}  // namespace

void measure_bugs(const std::vector<std::string>& names) {
  fmt::print(
      "| Bug | random | pct | pos | blend | Median s | Worst s | Real threads |\n"
      "|---|--:|--:|--:|--:|--:|--:|--:|\n");
  for (const std::string& name : names) {
    check::switch_on(name);
    fmt::print("| `{}` |", name);
    for (const Sampling sampling : {Sampling::random, Sampling::pct, Sampling::pos}) {
      fmt::print(" {} |", median(trials(sampling, 7, 100'000)));
    }
    const auto blend = trials(Sampling::blend, 20, 2'000'000);
    fmt::print(" {} | {:.2f} | {}{:.2f} | {} |\n", median(blend), blend[blend.size() / 2].seconds,
               blend.back().found ? "" : "over ",
               std::ranges::max(blend, {}, &Trial::seconds).seconds, stress_rounds(name));
    std::fflush(stdout);
  }
}

}  // namespace lockstep::cli
