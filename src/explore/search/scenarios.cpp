// The search of a test case that has model tests: one search for each generated scenario.
#include <algorithm>

#include "engine/kernel/strategies/replay.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/forked.hpp"
#include "explore/search/search.hpp"
#include "explore/threads/model_tests.hpp"

namespace lockstep::explore {
namespace {

using Asking = detail::model_test::Request::Is;

/// Most faults need the right calls more than they need a rare schedule.
constexpr std::uint64_t schedules_of_each = 40;
constexpr std::uint64_t least_schedules_to_shrink = 160;
constexpr std::uint32_t scenarios_at_once = 32;

}  // namespace

std::vector<Search::Scenario> Search::ask(Question question, Scenario numbers) const {
  Options options = options_;
  options.scenario = std::move(numbers);
  options.faults = 0;
  options.report_races = false;
  kernel::Replay usual({{}, {}, kernel::Clock::ordered});
  const kernel::Outcome outcome = run_program(entry_, usual,
                                              {.options = &options,
                                               .most_steps = SIZE_MAX,
                                               .keeps_schedule = false,
                                               .question = &question});
  if (outcome.failure)
    throw CannotFinish("no scenario could be generated: " + outcome.failure->message);
  return std::move(question.offers);
}

Batch Search::search_scenario(Scenario scenario, std::optional<std::uint64_t> schedules) {
  options_.scenario = std::move(scenario);
  plan_.schedules = schedules;
  plan_.seed = kernel::scramble(plan_.seed + 1);
  if (settings_.is_exhaustive) return exhaust();
  auto total = kernel::sample<Batch>(*this, plan_);
  if (total.schedules != 0) length_ = total.steps / total.schedules;
  return total;
}

Batch Search::shrink_scenario(Batch failed) {
  const Counts counts = counts_;
  plan_.budget = budget_.part_of_rest(0.75);
  const std::uint64_t schedules = std::max(least_schedules_to_shrink, 3 * failed.schedules);
  for (bool has_shrunk = !failed.token.empty() && !settings_.status_only;
       std::exchange(has_shrunk, false);) {
    for (Scenario& simpler : ask({Asking::shrink}, Token::parse(failed.token).options.scenario)) {
      if (plan_.budget.spent()) break;
      Batch again = search_scenario(std::move(simpler), schedules);
      has_shrunk = again.failing && again.repeats && again.failure.kind == failed.failure.kind;
      if (!has_shrunk) continue;
      failed = std::move(again);
      break;
    }
  }
  counts_ = counts;
  return failed;
}

Search::Result Search::search_scenarios(const std::vector<std::size_t>& wanted) {
  const kernel::Plan whole = std::exchange(plan_, {.seed = plan_.seed,
                                                   .budget = plan_.budget,
                                                   .sampling = plan_.sampling,
                                                   .blend = plan_.blend,
                                                   .jobs = settings_.is_exhaustive ? plan_.jobs : 1,
                                                   .least_batches = 0});
  // Given a count or a time, sampling goes on to more scenarios than the tests ask for.
  const bool has_own_end = settings_.is_exhaustive || settings_.has_usual_count;
  const std::uint64_t most =
      settings_.has_usual_count ? kernel::unlimited : whole.schedules.value_or(kernel::unlimited);
  const std::uint64_t end = has_own_end ? std::ranges::max(wanted) : UINT32_MAX - scenarios_at_once;
  for (std::uint32_t first = 0; first < end; first += scenarios_at_once) {
    for (std::uint32_t test = 0; test < wanted.size(); ++test) {
      const Scenario request{test, static_cast<std::uint32_t>(whole.seed >> 32U),
                             static_cast<std::uint32_t>(whole.seed), first, scenarios_at_once};
      for (std::uint64_t number = first; Scenario & scenario : ask({Asking::generate}, request)) {
        if (has_own_end && number >= wanted[test]) break;
        if (number++ % whole.shards != whole.shard) continue;
        const std::uint64_t left = most - std::min(most, counts_.schedules);
        if (!settings_.is_exhaustive && (left == 0 || plan_.budget.spent())) return {};
        ++counts_.scenarios;
        Batch total =
            search_scenario(std::move(scenario),
                            settings_.is_exhaustive ? left : std::min(left, schedules_of_each));
        if (total.failing) return conclude(shrink_scenario(std::move(total)));
        if (settings_.is_exhaustive && !total.finished) {
          counts_.completeness.complete_to.reset();  // The later scenarios have had no run.
          return conclude(total);
        }
      }
    }
  }
  return {};
}

}  // namespace lockstep::explore
