// What Spin and the exhaustive search are asked: the matrix, the shared scenarios and the controls.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "check/search.hpp"
#include "cli/program.hpp"
#include "scenario/files.hpp"
#include "spec/proof/claim.hpp"
#include "spec/proof/faults.hpp"
#include "spec/proof/spin.hpp"

namespace lockstep::proof {
namespace {

enum Queue : std::uint8_t { hand_off, bounded, unbounded };
enum Stop : std::uint8_t { shutdown, shutdown_now };
enum Hazard : std::uint8_t { core_timeout = 1, throwing = 2, failing_start = 4 };

/// Two submitters with a task each, and a stopper who may come at any time or never.
struct MatrixRow {
  int core;
  int max;
  Queue queue;
  Stop stop;
  int hazards = 0;

  [[nodiscard]] std::array<int, 7> factors() const {
    return {core,
            max,
            queue,
            stop,
            hazards & core_timeout,
            hazards & throwing,
            hazards & failing_start};
  }

  [[nodiscard]] check::Scenario scenario() const {
    using check::Verb;
    check::Scenario scenario;
    scenario.pool = {.core = static_cast<std::uint32_t>(core),
                     .max = static_cast<std::uint32_t>(max),
                     .allow_core_timeout = (hazards & core_timeout) != 0};
    if (queue != unbounded) scenario.pool.queue = queue == bounded ? 1 : 0;
    scenario.failing_thread_starts = (hazards & failing_start) != 0 ? 1 : 0;
    scenario.clients = {{{Verb::execute, 0}},
                        {{Verb::execute, 1}},
                        {{stop == shutdown ? Verb::shutdown : Verb::shutdown_now}}};
    scenario.tasks = {{"a"}, {"b"}};
    if ((hazards & throwing) != 0) scenario.tasks[0].steps = {{Verb::throws}};
    return scenario;
  }

  [[nodiscard]] std::string text() const {
    constexpr std::array queues{"hand-off", "queue 1", "unbounded"};
    return fmt::format(
        "{}-{} {} {}{}{}{}", core, max, queues[queue],
        stop == shutdown ? "shutdown" : "shutdown_now", (hazards & core_timeout) != 0 ? " T" : "",
        (hazards & throwing) != 0 ? " X" : "", (hazards & failing_start) != 0 ? " F" : "");
  }
};

constexpr int every_hazard = core_timeout | throwing | failing_start;

/// The first `short_rows` are searched without `--full`.
constexpr std::size_t short_rows = 2;
constexpr std::array<MatrixRow, 10> pairwise{{
    {0, 2, hand_off, shutdown_now, core_timeout},
    {1, 1, unbounded, shutdown, throwing},
    {0, 1, unbounded, shutdown_now, core_timeout | throwing},
    {0, 1, bounded, shutdown, failing_start},
    {1, 1, hand_off, shutdown_now, every_hazard},
    {1, 1, bounded, shutdown_now, core_timeout},
    {1, 2, hand_off, shutdown_now},
    {2, 2, unbounded, shutdown_now, failing_start},
    {2, 2, hand_off, shutdown, core_timeout | failing_start},
    {2, 2, bounded, shutdown_now, throwing},
}};

struct Control {
  std::string promise;
  std::string fault;
  MatrixRow row;
};

std::vector<Control> controls() {
  const MatrixRow one{1, 1, unbounded, shutdown};
  const MatrixRow one_now{1, 1, unbounded, shutdown_now};
  return {
      {"no-stranding", "the JDK's algorithm", one},
      {"one-fate", "jdk-throws-yet-runs", {0, 1, unbounded, shutdown_now, failing_start}},
      {"admission", "offer in any run state", {1, 1, hand_off, shutdown}},
      {"bounded", "no-reserve-by-cas", one},
      {"core-floor", "core workers retire", one_now},
      {"monotone", "state-goes-back", one_now},
      {"terminates", "no-exit-terminates", one},
      {"quiet-end", "no-recheck-under-lock", one_now},
      {"interrupts", "no-stop-recheck", one_now},
      {"liveness", "no-shutdown-drains", one},
  };
}

std::string join(const std::set<std::string>& words) {
  return fmt::format("{}", fmt::join(words, ", "));
}

Claim verdict(const std::string& bounds, const SpinResult& result) {
  Claim claim{"all, liveness", "Spin", bounds, "holds", true, result.states};
  if (!result.cut_short.empty()) claim.result = "cut short: " + result.cut_short;
  if (!result.broken.empty()) claim.result = "breaks " + join(result.broken);
  claim.holds = result.cut_short.empty() && result.broken.empty();
  claim.cut_short = !result.cut_short.empty() && result.broken.empty();
  return claim;
}

Claim every_pair_is_covered() {
  using Pair = std::array<int, 4>;
  const auto add = [](std::set<Pair>& pairs, const MatrixRow& row) {
    const auto values = row.factors();
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j)
        pairs.insert({static_cast<int>(i), values[i], static_cast<int>(j), values[j]});
    }
  };
  std::set<Pair> all;
  for (int n = 0; n < 3 * 2 * 3 * 2 * 8; ++n) {
    const MatrixRow row{n % 3, 1 + (n / 3 % 2), static_cast<Queue>(n / 6 % 3),
                        static_cast<Stop>(n / 18 % 2), n / 36};
    if (row.core <= row.max) add(all, row);
  }
  std::set<Pair> covered;
  for (const MatrixRow& row : pairwise) add(covered, row);
  return {"(the matrix)", "count", "every pair of settings",
          fmt::format("{} of {} pairs are run", covered.size(), all.size()), covered == all};
}

Claim compare(const std::string& name, const std::set<std::string>& spec,
              const std::set<std::string>& code) {
  Claim claim{"(same outcomes)", "Spin = C++", name, fmt::format("the same {}", spec.size()),
              spec == code};
  if (claim.holds) return claim;
  std::set<std::string> only_spec;
  std::set<std::string> only_code;
  std::ranges::set_difference(spec, code, std::inserter(only_spec, only_spec.end()));
  std::ranges::set_difference(code, spec, std::inserter(only_code, only_code.end()));
  claim.result = fmt::format("only Spin: [{}]; only C++: [{}]", join(only_spec), join(only_code));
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
  const SpinResult spec = spin(scenario, {});
  Claim in_spin = verdict(name, spec);
  in_spin.seconds = watch.seconds();

  const auto code = check::exhaust({.scenarios = {scenario}}, preemptions);
  Claim in_code = code_claim(name, preemptions, code);
  in_code.seconds = watch.seconds() - in_spin.seconds;

  // Spin has no bound on preemptions, so some of its outcomes may lie beyond ours.
  std::set<std::string> reached = code.outcomes;
  for (std::uint64_t seed = 1; seed <= 100 && !std::ranges::includes(reached, spec.outcomes);
       ++seed) {
    reached.merge(
        check::sample(
            {.scenarios = {scenario}, .seed = seed, .schedules = 20'000, .want_outcomes = true})
            .outcomes);
  }
  Claim same = compare(name, spec.outcomes, reached);
  same.cut_short = !same.holds && in_spin.cut_short;
  if (reached != code.outcomes)
    same.result += fmt::format(", {} of them by sampling", reached.size() - code.outcomes.size());
  return {in_spin, in_code, same};
}

/// For what the Promela leaves out: futures, cancelling, setters and the blocking policy.
Claim search_code(const std::filesystem::path& file, std::size_t preemptions) {
  const auto code = check::exhaust(
      {.scenarios = {check::load_scenario(file)}, .spurious_wake = true}, preemptions);
  return code_claim(file.stem(), preemptions, code);
}

Claim run_control(const Control& control) {
  const SpinResult result =
      spin(control.row.scenario(), {&fault_named(control.fault), control.promise, true});
  const bool found = result.broken.contains(control.promise);
  return {control.promise,
          "Spin, control",
          control.fault,
          found ? "found" : "NOT found",
          found,
          result.states,
          0,
          !found && !result.cut_short.empty()};
}

Claim drift_is_noticed() {
  const auto scenario = check::load_scenario(cli::data_folder() / "spec/scenarios/back-out.json");
  const Fault never_queues{"", "", {{"execute.running", "| memory |", "| extra_worker |"}}};
  const SpinResult spec = spin(scenario, {&never_queues});
  const bool differ = spec.outcomes != check::exhaust({.scenarios = {scenario}}, 3).outcomes;
  return {"(same outcomes)", "control", "a spec that never queues", differ ? "found" : "NOT found",
          differ && !spec.outcomes.empty()};
}

Claim limits_are_failures() {
  const bool noticed = !verdict("", spin(pairwise[0].scenario(), {.depth = 50})).holds;
  return {"(limits)", "control", "a depth limit of 50", noticed ? "found" : "NOT found", noticed};
}

}  // namespace

std::vector<Job> search_jobs(bool full) {
  std::vector<Job> jobs;
  const std::filesystem::directory_iterator folder(cli::data_folder() / "spec/scenarios");
  for (const auto& file : std::set<std::filesystem::path>(begin(folder), end(folder))) {
    if (file.extension() == ".json") jobs.push_back({file.stem(), [=] { return tie(file, full); }});
  }
  const std::filesystem::directory_iterator beyond(cli::data_folder() /
                                                   "spec/scenarios/beyond-spin");
  for (const auto& file : std::set<std::filesystem::path>(begin(beyond), end(beyond))) {
    jobs.push_back(timed(file.stem(), [=] { return search_code(file, full ? 3 : 2); }));
  }
  for (std::size_t i = 0; i < pairwise.size(); ++i) {
    const MatrixRow& row = pairwise[i];
    const bool is_long = i >= short_rows;
    jobs.push_back(timed(row.text(), [=] {
      return verdict(row.text(),
                     spin(row.scenario(), {.last_client_may_not_come = true, .large = is_long}));
    }));
    jobs.back().is_long = is_long;
  }
  jobs.push_back(timed("the matrix", every_pair_is_covered));
  jobs.back().is_long = true;
  for (const Control& control : controls())
    jobs.push_back(timed("Spin control " + control.fault, [=] { return run_control(control); }));
  jobs.push_back(timed("same outcomes", drift_is_noticed));
  jobs.push_back(timed("limits", limits_are_failures));
  return jobs;
}

}  // namespace lockstep::proof
