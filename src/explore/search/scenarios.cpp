// The search of a test case that has model tests: one search for each generated scenario.
#include <algorithm>

#include "engine/kernel/strategies/replay.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/forked.hpp"
#include "explore/search/search.hpp"
#include "explore/threads/model_tests.hpp"

namespace lockstep::explore {
namespace {

using detail::model_test::TestSize, detail::model_test::Offer;
using Asking = detail::model_test::Request::Is;

/// Most faults need the right calls more than they need a rare schedule.
constexpr std::uint64_t schedules_of_each = 40;
constexpr std::uint64_t schedules_of_written = 1000;
constexpr std::uint64_t most_schedules_to_shrink = 40'000;
constexpr std::uint64_t least_schedules_to_shrink = 160;
constexpr std::size_t most_steps_to_offer = 32'000'000;
constexpr std::uint32_t scenarios_at_once = 32;

}  // namespace

std::vector<Question::Offer> Search::ask(Question question, Scenario numbers) const {
  Options options = options_;
  options.scenario = std::move(numbers);
  options.faults = 0;
  options.report_races = false;
  kernel::Replay usual({{}, {}, kernel::Clock::ordered});
  const kernel::Outcome outcome = run_program(entry_, usual,
                                              {.options = &options,
                                               .most_steps = most_steps_to_offer,
                                               .keeps_schedule = false,
                                               .question = &question});
  // Its search then reports the failure.
  const bool has_failing_offer =
      !question.offers.empty() && question.offers.back().is == Offer::if_run_fails;
  if (outcome.failure && !has_failing_offer)
    throw CannotFinish("no scenario could be generated: " + outcome.failure->message +
                       (outcome.failure->kind == kernel::deadlock
                            ? "\nIf a call may wait, say when with blocks_while"
                            : ""));
  return std::move(question.offers);
}

Batch Search::search_scenario(Scenario scenario, std::optional<std::uint64_t> schedules,
                              bool is_exhaustive) {
  options_.scenario = std::move(scenario);
  plan_.schedules = schedules;
  plan_.seed = kernel::scramble(plan_.seed + 1);
  if (is_exhaustive) return exhaust();
  auto total = kernel::sample<Batch>(*this, plan_);
  if (total.schedules != 0) length_ = total.steps / total.schedules;
  return total;
}

Batch Search::shrink_scenario(Batch failed, bool is_exhaustive) {
  const Counts counts = counts_;
  plan_.budget = budget_.part_of_rest(0.75);
  const std::uint64_t schedules = is_exhaustive == settings_.is_exhaustive
                                      ? std::max(least_schedules_to_shrink, 3 * failed.schedules)
                                      : least_schedules_to_shrink;
  const auto may_go_on = [&] {
    return !plan_.budget.spent() && counts_.schedules - counts.schedules < most_schedules_to_shrink;
  };
  // After a success it goes on from the same place in the list, since those before it have just
  // failed.
  std::size_t next = 0;
  for (bool has_shrunk = !failed.token.empty() && !settings_.status_only;
       std::exchange(has_shrunk, false);) {
    auto offers = ask({Asking::shrink}, Token::parse(failed.token).options.scenario);
    for (std::size_t tried = 0; tried < offers.size() && !has_shrunk && may_go_on(); ++tried) {
      next %= offers.size();
      Batch again = search_scenario(std::move(offers[next].scenario), schedules, is_exhaustive);
      has_shrunk = again.failing && again.repeats && again.failure.kind == failed.failure.kind;
      has_shrunk ? void(failed = std::move(again)) : void(++next);
    }
  }
  counts_ = counts;
  return failed;
}

std::optional<Search::Result> Search::search_offer(Question::Offer offer,
                                                   std::uint64_t most_schedules) {
  const std::uint64_t left = most_schedules - std::min(most_schedules, counts_.schedules);
  if (!settings_.is_exhaustive && (left == 0 || plan_.budget.spent())) return Result();
  ++counts_.scenarios;
  const std::uint64_t usual = offer.is == Offer::written ? schedules_of_written : schedules_of_each;
  Batch total = search_scenario(std::move(offer.scenario),
                                settings_.is_exhaustive ? left : std::min(left, usual),
                                settings_.is_exhaustive);
  if (total.failing) {
    // Sampling first, since a large scenario takes long to search in full.
    total = shrink_scenario(std::move(total), /*is_exhaustive=*/false);
    if (settings_.is_exhaustive) total = shrink_scenario(std::move(total), /*is_exhaustive=*/true);
    return conclude(total);
  }
  if (!settings_.is_exhaustive || total.finished) return std::nullopt;
  counts_.completeness.complete_to.reset();  // The later scenarios have had no run.
  return conclude(total);
}

Search::Result Search::search_scenarios(const std::vector<TestSize>& tests) {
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
  std::uint64_t number = 0;
  const auto search_offers = [&](Asking asking, const Scenario& request) -> std::optional<Result> {
    for (Question::Offer& offer : ask({asking}, request)) {
      if (number++ % whole.shards != whole.shard) continue;
      if (auto result = search_offer(std::move(offer), most)) return result;
    }
    return std::nullopt;
  };
  if (settings_.is_exhaustive) {
    counts_.calls_in_every_scenario =
        std::ranges::min(tests, {}, &TestSize::calls_in_every_scenario).calls_in_every_scenario;
  }
  for (std::uint32_t test = 0; test < tests.size(); ++test) {
    if (auto result = search_offers(Asking::list, {test, settings_.is_exhaustive ? 1U : 0U}))
      return *result;
  }
  const auto end_of = [&](const TestSize& test) -> std::uint64_t {
    return has_own_end || test.scenarios == 0 ? test.scenarios : UINT32_MAX - scenarios_at_once;
  };
  const std::uint64_t end = end_of(std::ranges::max(tests, {}, end_of));
  for (std::uint32_t first = 0; first < end; first += scenarios_at_once) {
    for (std::uint32_t test = 0; test < tests.size(); ++test) {
      if (first >= end_of(tests[test])) continue;
      const auto count = static_cast<std::uint32_t>(
          std::min<std::uint64_t>(scenarios_at_once, end_of(tests[test]) - first));
      if (auto result = search_offers(Asking::generate,
                                      {test, static_cast<std::uint32_t>(whole.seed >> 32U),
                                       static_cast<std::uint32_t>(whole.seed), first, count}))
        return *result;
    }
  }
  return {};
}

}  // namespace lockstep::explore
