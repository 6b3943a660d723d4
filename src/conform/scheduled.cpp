#include "conform/scheduled.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <sstream>

#include "check/report/report.hpp"
#include "check/run/search.hpp"
#include "check/scenario/generator.hpp"
#include "cli/program.hpp"
#include "conform/scheduled_run.hpp"
#include "support/completeness.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"

namespace lockstep::conform {
namespace {

using check::Scenario;

/// One adapter for each job. Each shares one processor with the job that has it: only one of their
/// threads runs at a time, and a wake-up on another processor takes several times as long.
class Adapters {
 public:
  Adapters(process::Command command, Features features, std::ofstream& trace)
      : command_(std::move(command)), features_(std::move(features)), trace_(trace) {
    sched_getaffinity(0, sizeof allowed_, &allowed_);
    current = this;
  }
  Adapters(Adapters&&) = delete;
  ~Adapters() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

  static inline Adapters* current = nullptr;

  kernel::Outcome run(const Scenario& scenario, kernel::Strategy& strategy,
                      const check::RunOptions& options) {
    constexpr std::size_t most_abandoned_threads = 500;
    // Shrinking may suggest what the adapter lacks.
    if (fitted(scenario, features_, {}, Threads::scheduled) !=
        check::tidy(scenario, /*rename=*/true))
      return {};
    std::list<Held> held = take();
    std::optional<ScheduledAdapter>& adapter = held.front().adapter;
    kernel::Outcome outcome;
    try {
      if (!adapter) adapter.emplace(command_, trace_);
      outcome = run_scheduled(*adapter, scenario, strategy, options);
      if (outcome.failure && outcome.failure->kind != adapter_fault) adapter->link.send("abandon");
    } catch (const std::exception& error) {
      outcome.failure = {std::string(adapter_fault), error.what()};
    }
    if (outcome.failure && (outcome.failure->kind == adapter_fault ||
                            adapter->abandoned_threads > most_abandoned_threads))
      adapter.reset();
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.end(), held);
    return outcome;
  }

 private:
  struct Held {
    int processor;
    std::optional<ScheduledAdapter> adapter{};
  };

  std::list<Held> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      idle_.emplace_back(next_processor_);
      do next_processor_ = (next_processor_ + 1) % CPU_SETSIZE;
      while (!CPU_ISSET(next_processor_, &allowed_));
    }
    const auto here = std::ranges::find(idle_, sched_getcpu(), &Held::processor);
    std::list<Held> held;
    held.splice(held.end(), idle_, here != idle_.end() ? here : idle_.begin());
    cpu_set_t one{};
    CPU_SET(held.front().processor, &one);
    sched_setaffinity(0, sizeof one, &one);
    return held;
  }

  const process::Command command_;
  const Features features_;
  std::ofstream& trace_;
  cpu_set_t allowed_{};
  std::mutex mutex_;
  int next_processor_ = std::max(sched_getcpu(), 0);
  std::list<Held> idle_;
};

/// The scenarios that show the catalogue's bugs. Each is the smallest that needs some guard.
std::vector<Scenario> scenarios_of_guards(const Features& features,
                                          const std::set<std::string>& known_faults) {
  std::vector<Scenario> all;
  for (const check::CatalogueEntry& entry : cli::catalogue()) {
    if (!exists(entry.pinned)) continue;
    const Scenario pinned = check::load_scenario(entry.pinned);
    const Scenario scenario = fitted(pinned, features, known_faults, Threads::scheduled);
    if (scenario.action_count() == pinned.action_count() && std::ranges::count(all, scenario) == 0)
      all.push_back(scenario);
  }
  return all;
}

void show(const check::Replayed& replayed, Row& row) {
  const auto failure = replayed.result.failure.value_or(kernel::Failure{});
  if (failure.kind == adapter_fault) throw check::InputError(failure.message);
  if (!replayed.result.failure) return;
  row.verdict = Verdict::fail;
  row.promise = failure.kind;
  row.outcome = failure.message.substr(0, failure.message.find('\n'));
  row.guards = where_to_look({failure.message, failure.kind}, "");
  row.scenario = check::to_json(replayed.run.scenario);
  row.replay = to_token(replayed.run);
  std::istringstream lines(failure.message.substr(row.outcome.size()) + '\n' +
                           replayed.trace.text(replayed.trace.digest(), 120));
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) row.transcript.push_back(line);
  }
}

void replay(const std::string& token, Row& row) {
  const check::SavedRun run = check::from_token(token);
  if (run.bug != check::of_a_port)
    throw check::InputError("--replay: that token is not of a run of a port");
  const auto found =
      check::replay_or_search(run, run.promise, {.schedules = 5000, .shrinking_steps = 0});
  row.runs = 1;
  row.outcome =
      "the token's schedule no longer fits, and no sampled schedule of its scenario failed";
  if (!found) return;
  row.outcome = "every promise holds in the token's run";
  show(*found, row);
  if (!found->fits())
    row.transcript.emplace_back(
        "The token's schedule no longer fits, so this run comes from a new search.");
}

check::SearchResult search(check::SearchOptions options, const cli::Arguments& a, Row& row) {
  if (check::lower_case(a.strategy) != "exhaustive") {
    options.sampling = cli::sampling_named(a.strategy);
    if (!options.time && !options.schedules) options.time = cli::Seconds(10);
    check::SearchResult result = check::sample(options);
    row.outcome = fmt::format("every promise held in {} of {}",
                              check::counted(result.schedules, "sampled schedule"),
                              check::counted(result.scenarios, "scenario"));
    return result;
  }
  if (options.scenarios.empty()) throw check::InputError("--strategy exhaustive needs --scenario");
  const auto preemptions =
      a.preemptions.empty() ? 2 : check::parse_preemptions("--preemptions", a.preemptions);
  check::SearchResult result = check::exhaust(options, preemptions);
  row.outcome = fmt::format("every promise holds in every schedule with {}{}",
                            preemptions ? "at most " : "", check::bound_text(preemptions));
  if (!result.finished) {
    row.verdict = Verdict::unfinished;
    row.outcome = "the search was cut short. " + check::shortfall(result.completeness());
  }
  return result;
}

}  // namespace

void play_scheduled(const process::Command& adapter, const Features& features,
                    const std::set<std::string>& known_faults, const check::Scenario* given,
                    const cli::Arguments& a, std::ofstream& trace, Row& row) {
  Adapters adapters(adapter, features, trace);
  if (!a.replay.empty()) return replay(a.replay, row);
  const std::vector<Scenario> of_guards = scenarios_of_guards(features, known_faults);
  cli::Progress progress;
  check::SearchOptions options{.seed = a.seed,
                               .schedules = a.port_schedules,
                               .time = a.time,
                               .jobs = trace.is_open() ? 1 : a.jobs,
                               .progress = progress.of_search(),
                               .clock = cli::clock_named(a.clock),
                               .spurious_wake = true};
  if (!a.port_schedules && !a.time && a.schedules) options.schedules = 10 * *a.schedules;
  if (given != nullptr) options.scenarios = {check::tidy(*given, /*rename=*/true)};
  options.generate = [&](std::uint64_t seed) {
    return seed % 2 == 0 && !of_guards.empty()
               ? of_guards[seed / 2 % of_guards.size()]
               : generate_for(seed, features, known_faults, Threads::scheduled);
  };
  if (options.schedules == 0U) return void(row = {row.name, Verdict::skipped, "none asked for"});

  const check::SearchResult result = search(options, a, row);
  row.runs = static_cast<int>(result.schedules);
  const bool is_adapters = result.finding && result.finding->kind() == adapter_fault;
  if (is_adapters)
    throw check::InputError(result.finding->outcome.failure.value_or(kernel::Failure{}).message);
  if (!result.repeats) {
    throw check::InputError(
        "a run went another way on the same schedule. Does the port use a clock, an atomic or a "
        "hash order that is not the platform's?");
  }
  if (!result.finding) return;
  const check::Finding shrunk =
      check::shrink(*result.finding, /*harm_only=*/false, /*rename=*/true, /*most_steps=*/200'000);
  show(check::replay({shrunk.scenario, std::string(check::of_a_port), shrunk.outcome.recording,
                      shrunk.kind()}),
       row);
  if (row.verdict != Verdict::fail)
    throw check::InputError("a run failed, but did not fail again when it was replayed");
}

}  // namespace lockstep::conform

namespace lockstep::check {

// In this program, what the checker searches is the port.
RunResult simulate(const Scenario& scenario, kernel::Strategy& strategy, Coverage& /*coverage*/,
                   const RunOptions& options) {
  RunResult result;
  static_cast<kernel::Outcome&>(result) =
      conform::Adapters::current->run(scenario, strategy, options);
  return result;
}

}  // namespace lockstep::check
