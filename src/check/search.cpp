#include "check/search.hpp"

#include <algorithm>

#include "scenario/generator.hpp"

namespace lockstep::check {
namespace {

/// The unit of work. Generated scenarios get one batch each.
constexpr std::uint64_t batch_size = 24;

kernel::Plan plan_of(const SearchOptions& options) {
  return {.seed = options.seed,
          .schedules = options.schedules,
          .budget = kernel::Budget(options.time),
          .sampling = options.sampling,
          .jobs = options.jobs,
          .shard = options.shard,
          .shards = options.shards,
          .batch_size = batch_size,
          .least_batches =
              std::max(options.shards, (options.scenarios.size() + batch_size - 1) / batch_size),
          .progress = options.progress};
}

class Scenarios final : public kernel::Subject<SearchResult> {
 public:
  explicit Scenarios(const SearchOptions& options) : plan(plan_of(options)), options_(options) {}

  void run(const kernel::Sample& sample, SearchResult& batch) override {
    if (options_.scenarios.empty() && !batch.generated) {
      batch.generated = generate(kernel::mix(options_.seed, ~(sample.number / batch_size)));
      batch.scenarios = 1;
    }
    const std::size_t index = batch.generated ? 0 : sample.number % options_.scenarios.size();
    const Scenario& scenario = batch.generated ? *batch.generated : options_.scenarios[index];
    // The other clock allows more schedules, but only the ordered one can tell a late wake-up.
    const kernel::Clock clock = options_.clock.value_or(
        sample.number % 3 == 2 ? kernel::Clock::ordered : kernel::Clock::any);
    const auto strategy = sample.strategy(racing_steps(scenario), clock);
    batch.count(run_and_note(scenario, index, *strategy, options_.want_outcomes, batch),
                repeat_of(scenario, options_.want_outcomes), plan, sample.number);
    if (batch.failing || (sample.number + 1) % batch_size == 0) batch.generated.reset();
  }

  SearchResult exhaust(std::size_t index, std::size_t preemptions, bool cache) {
    const Scenario& scenario = options_.scenarios[index];
    SearchResult result;
    result.scenarios = 1;
    const kernel::Program program = [&](kernel::Strategy& strategy) {
      return run_and_note(scenario, index, strategy, /*want_outcome=*/true, result);
    };
    for (const auto clock : {kernel::Clock::any, kernel::Clock::ordered}) {
      if (options_.clock.value_or(clock) != clock) continue;
      kernel::Exhaustive strategy(preemptions, cache, options_.spurious_wake);
      strategy.clock = clock;
      kernel::exhaust(program, repeat_of(scenario, /*want_outcome=*/true), strategy, plan, result);
    }
    return result;
  }

  kernel::Plan plan;

 private:
  RunResult once(const Scenario& scenario, kernel::Strategy& strategy, bool want_outcome,
                 Coverage& coverage) const {
    return simulate(scenario, strategy, coverage,
                    {.harm_only = options_.harm_only,
                     .follow_table = options_.follow_table,
                     .want_outcome = want_outcome});
  }

  [[nodiscard]] kernel::Program repeat_of(const Scenario& scenario, bool want_outcome) const {
    return [this, &scenario, want_outcome](kernel::Strategy& strategy) {
      Coverage unused;
      return once(scenario, strategy, want_outcome, unused);
    };
  }

  kernel::Outcome run_and_note(const Scenario& scenario, std::size_t index,
                               kernel::Strategy& strategy, bool want_outcome,
                               SearchResult& result) const {
    RunResult run = once(scenario, strategy, want_outcome, result.coverage);
    if (run.model_objected) ++result.model_objections;
    if (run.failure) {
      result.finding = {scenario, run};
      result.source = index;
      return run;
    }
    if (!run.outcome.empty()) result.outcomes.insert(std::move(run.outcome));
    if (!run.blocked.empty() && result.blocked++ == 0) {
      result.first_blocked = std::move(run.blocked);
      result.source = index;
    }
    return run;
  }

  const SearchOptions& options_;
};

}  // namespace

void SearchResult::append(SearchResult&& later) {
  if (later.finding || (blocked == 0 && later.blocked != 0)) source = later.source;
  if (blocked == 0) first_blocked = std::move(later.first_blocked);
  scenarios += later.scenarios;
  model_objections += later.model_objections;
  blocked += later.blocked;
  coverage += later.coverage;
  finding = std::move(later.finding);
  outcomes.merge(later.outcomes);
  Totals::append(std::move(later));
}

SearchResult sample(const SearchOptions& options) {
  Scenarios subject(options);
  SearchResult result = kernel::sample(subject, subject.plan);
  if (!options.scenarios.empty()) result.scenarios = options.scenarios.size();
  return result;
}

SearchResult exhaust(const SearchOptions& options, std::size_t preemptions, bool cache) {
  Scenarios subject(options);
  subject.plan.least_batches = 0;
  const auto search_one = [&](std::uint64_t i) { return subject.exhaust(i, preemptions, cache); };
  SearchResult total;
  if (options.shard < options.scenarios.size())
    run_round(subject, subject.plan, options.shard, options.scenarios.size(), search_one, total);
  return total;
}

}  // namespace lockstep::check
