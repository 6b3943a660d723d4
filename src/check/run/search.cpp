#include "check/run/search.hpp"

#include <algorithm>

#include "engine/kernel/search/exhaust.hpp"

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

class Scenarios final : public kernel::ExhaustibleSubject<SearchResult> {
 public:
  explicit Scenarios(const SearchOptions& options) : plan(plan_of(options)), options_(options) {}

  void run(const kernel::Sample& sample, SearchResult& batch) override {
    if (options_.scenarios.empty() && !batch.generated) {
      batch.generated =
          options_.generate(kernel::mix(options_.seed, ~(sample.number / batch_size)));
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

  void run_branch(kernel::Strategy& strategy, SearchResult& batch) override {
    const Scenario& scenario = options_.scenarios[exhausted_];
    batch.count(run_and_note(scenario, exhausted_, strategy, /*want_outcome=*/true, batch),
                repeat_of(scenario, /*want_outcome=*/true), plan, 0);
  }

  SearchResult exhaust(std::size_t index, kernel::Bounds bounds) {
    exhausted_ = index;
    SearchResult total;
    total.scenarios = 1;
    for (const auto clock : {kernel::Clock::any, kernel::Clock::ordered}) {
      if (options_.clock.value_or(clock) != clock || total.failing) continue;
      bounds.clock = clock;
      kernel::Plan rest = plan;
      if (rest.schedules) *rest.schedules -= total.schedules;
      total.append(kernel::exhaust<SearchResult>(*this, rest, bounds));
    }
    // One spurious wake-up is what was asked for. The other bounds are not.
    total.doubts.cuts[static_cast<std::size_t>(kernel::Bound::spurious_wakes)].reset();
    total.finished = total.finished && !total.doubts.has_cuts();
    return total;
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
  std::size_t exhausted_ = 0;  ///< The scenario of an exhaustive search.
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

SearchResult exhaust(const SearchOptions& options, std::optional<std::size_t> preemptions,
                     bool cache) {
  const kernel::Bounds bounds{.preemptions = preemptions,
                              .spurious_wakes = options.spurious_wake ? 1U : 0U,
                              .remembers_states = cache};
  Scenarios subject(options);
  if (options.scenarios.size() == 1) return subject.exhaust(0, bounds);
  subject.plan.least_batches = 0;
  const auto search_one = [&](std::uint64_t index) {
    Scenarios alone(options);
    alone.plan = {.schedules = options.schedules, .budget = subject.plan.budget};
    return alone.exhaust(index, bounds);
  };
  SearchResult total;
  if (options.shard < options.scenarios.size())
    run_round(subject, subject.plan, options.shard, options.scenarios.size(), search_one, total);
  return total;
}

}  // namespace lockstep::check
