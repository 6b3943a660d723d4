#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "cli/commands.hpp"
#include "cli/program.hpp"
#include "support/completeness.hpp"
#include "support/input_error.hpp"
#include "support/json.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"

namespace lockstep::cli {
namespace {

using kernel::sampling_names;

Json json_counts(std::span<const std::string_view> names, std::span<const std::uint64_t> counts) {
  Json object = Json::object();
  for (std::size_t i = 0; i < names.size(); ++i) object[names[i]] = counts[i];
  return object;
}

class Check {
 public:
  Check(const Arguments& arguments, std::vector<check::Scenario> scenarios)
      : a_(arguments),
        strategy_(a_.strategy.empty()
                      ? sampling_names[static_cast<std::size_t>(check::default_sampling)]
                      : check::lower_case(a_.strategy)),
        bug_(use_bug(a_.bug, "lockstep-bugs", a_)),
        options_{.scenarios = std::move(scenarios),
                 .seed = a_.seed,
                 .schedules = a_.schedules,
                 .time = a_.time,
                 .jobs = a_.jobs,
                 .shard = a_.shard,
                 .shards = a_.shards,
                 .harm_only = check::counts_only_harm(bug_),
                 .follow_table = check::follows_table(bug_),
                 .clock = clock_named(a_.clock),
                 .spurious_wake = true} {}

  int run() {
    require_outputs_writable(a_);
    search();
    std::optional<check::Replayed> failure;
    if (!result_.repeats)
      fmt::print(stderr, "lockstep: the failing run went another way on the same schedule\n");
    if (result_.finding) {
      const auto shrunk =
          check::shrink(*result_.finding, options_.harm_only, options_.scenarios.empty());
      failure = check::replay({shrunk.scenario, bug_, shrunk.outcome.recording, shrunk.kind()});
      if (!failure->result.failure) {
        throw std::runtime_error("a run failed but did not fail again when replayed: " +
                                 shrunk.outcome.failure.value_or(kernel::Failure{}).message);
      }
      keep(*failure, a_);
    }
    if (a_.json) {
      print_json(failure);
    } else if (failure) {
      fmt::print("{}\n{}", summary(), text_report(*failure, program_name()));
    } else {
      print_pass();
    }
    if (failure) return exit_broken;
    return was_cut_short() ? exit_unfinished : exit_holds;
  }

 private:
  [[nodiscard]] bool is_exhaustive() const { return strategy_ == "exhaustive"; }
  [[nodiscard]] bool was_cut_short() const {
    return (is_exhaustive() && !result_.finished) || result_.schedules == 0;
  }

  void search() {
    Progress progress;
    options_.progress = progress.of_search();
    const Stopwatch watch;
    if (is_exhaustive()) {
      if (options_.scenarios.empty())
        throw check::InputError("--strategy exhaustive needs a scenario file");
      result_ = check::exhaust(options_, preemptions_);
    } else {
      options_.sampling = sampling_named(a_.strategy);
      // A bug is known to be there, and the search ends when it is found.
      if (!a_.time && !a_.schedules) options_.time = Seconds(bug_.empty() ? 10 : 30);
      result_ = check::sample(options_);
    }
    if (result_.finding && result_.finding->kind() == check::off_table && bug_.empty())
      prefer_broken_promise();
    seconds_ = watch.seconds();
  }

  /// A wrong edit to the executor leaves the table at once. What it breaks, if anything, says more.
  void prefer_broken_promise() {
    check::SearchOptions options = options_;
    options.follow_table = false;
    auto result = is_exhaustive() ? check::exhaust(options, preemptions_) : check::sample(options);
    if (result.finding) result_ = std::move(result);
  }

  [[nodiscard]] std::string summary() const {
    const std::string how = is_exhaustive() ? "exhaustive, " + check::bound_text(preemptions_)
                                            : fmt::format("{}, seed {}", strategy_, a_.seed);
    return fmt::format("Ran {} of {}, {}, in {:.1f} s ({}).",
                       check::counted(result_.schedules, "schedule"),
                       check::counted(result_.scenarios, "scenario"),
                       check::counted(result_.steps, "step"), seconds_, how);
  }

  void print_pass() const {
    fmt::print("{}\n\n{}\n", summary(), coverage_report(result_.coverage));
    if (result_.blocked > 0 && !options_.scenarios.empty()) {
      fmt::print("{} blocks on itself in {}, which is no fault of the pool:\n{}\n",
                 a_.operands[result_.source], check::counted(result_.blocked, "schedule"),
                 wrap(result_.first_blocked + '.'));
    }
    if (result_.model_objections > 0) {
      fmt::print("The model refused a step in {}, with no harm that a user would see.\n",
                 check::counted(result_.model_objections, "schedule"));
    }
    if (result_.schedules == 0) {
      fmt::print("No schedule was run, so the search has not passed.\n");
    } else if (!is_exhaustive()) {
      fmt::print("Every promise held in the schedules sampled.\n");
    } else if (result_.finished) {
      fmt::print("The search finished: every promise holds in {}.\n",
                 preemptions_ ? "every schedule with at most " + check::bound_text(preemptions_)
                              : fmt::format("all {} executions", result_.executions));
    } else {
      fmt::print(
          "The search was cut short, so it has not passed. No promise broke as far as it "
          "went.\n{}\n",
          check::shortfall(result_.completeness()));
    }
  }

  void print_json(const std::optional<check::Replayed>& failure) const {
    Json json{{"verdict", failure           ? "fail"
                          : was_cut_short() ? "unfinished"
                                            : "pass"},
              {"schedules", result_.schedules},
              {"steps", result_.steps}};
    json.update({{"seconds", seconds_},
                 {"scenarios", result_.scenarios},
                 {"seed", a_.seed},
                 {"strategy", strategy_}});
    if (is_exhaustive() && preemptions_) json["preemptions"] = *preemptions_;
    if (is_exhaustive()) check::add_completeness(json, result_.completeness());
    if (failure && failure->result.failure) {
      json.update({{"promise", failure->result.failure->kind},
                   {"message", failure->result.failure->message}});
      json.update(
          {{"replay", to_token(failure->run)}, {"scenario", as_json(failure->run.scenario)}});
    }
    if (result_.blocked > 0 && !options_.scenarios.empty()) json["blocked"] = result_.first_blocked;
    json["transitions"] = json_counts(model::transition_names, result_.coverage.transitions);
    json["guards"] = json_counts(check::guard_names(), result_.coverage.guards());
    fmt::print("{}\n", json_text(json));
  }

  const Arguments& a_;
  const std::string strategy_;
  const std::string bug_;
  const std::optional<std::size_t> preemptions_ =
      a_.preemptions.empty() ? 2 : check::parse_preemptions("--preemptions", a_.preemptions);
  check::SearchOptions options_;
  check::SearchResult result_;
  double seconds_ = 0;
};

}  // namespace

int check_scenarios(const Arguments& arguments, std::vector<check::Scenario> scenarios) {
  return Check(arguments, std::move(scenarios)).run();
}

int run_check(const Arguments& arguments) {
  // First, because it may start another program, and a pipe can be read only once.
  use_bug(arguments.bug, "lockstep-bugs", arguments);
  std::vector<check::Scenario> scenarios;
  std::set<std::string> bugs;
  for (const std::string& file : arguments.operands) {
    check::SavedRun run = check::load_scenario_or_run(file);
    if (run.bug == check::of_a_port) run.bug.clear();
    fmt::print(stderr, "{}", move_from_retired_entry(run));
    bugs.insert(run.bug);
    scenarios.push_back(std::move(run.scenario));
  }
  Arguments with_bug = arguments;
  if (arguments.bug.empty() && bugs.size() > 1)
    throw check::InputError(
        "these files were not all saved with the same bug. Check each alone, or give --bug");
  if (arguments.bug.empty() && !bugs.empty()) with_bug.bug = *bugs.begin();
  return check_scenarios(with_bug, std::move(scenarios));
}

}  // namespace lockstep::cli
