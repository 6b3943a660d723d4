#include "driver.hpp"

#include "../crash.hpp"
#include "../strategies/replay.hpp"
#include "refit.hpp"

namespace lockstep::detail::kernel {
namespace {

bool goes_the_same_way(const Outcome& first, const Program& program) {
  const MuteErrors mute(first.failure && first.failure->kind == crash);
  Replay replay(first.exact.schedule);
  const Outcome second = program(replay);
  return second.exact == first.exact &&
         (first.failure ? fails_alike(second, first) : !second.failure);
}

}  // namespace

std::unique_ptr<Strategy> Sample::strategy(std::size_t length, Clock clock) const {
  auto sampler = make_sampler(sampling, seed, length);
  sampler->clock = clock;
  return sampler;
}

void Totals::append(Totals&& later) {
  schedules += later.schedules;
  steps += later.steps;
  states += later.states;
  finished = finished && later.finished;
  failing = std::move(later.failing);
  repeats = later.repeats;
}

void Totals::count(Outcome outcome, const Program& program, const Plan& plan,
                   std::uint64_t number) {
  ++schedules;
  steps += outcome.steps;
  const bool is_spot_check = plan.repeats_one_in != 0 && number % plan.repeats_one_in == 0;
  if (outcome.failure || is_spot_check) repeats = goes_the_same_way(outcome, program);
  if (outcome.failure || !repeats) failing = std::move(outcome);
}

void exhaust(const Program& program, const Program& repeat, Exhaustive& strategy, const Plan& plan,
             Totals& total) {
  bool has_more = true;
  while (has_more && !total.failing && !plan.budget.spent() &&
         total.schedules < plan.schedules.value_or(unlimited)) {
    total.count(program(strategy), repeat, plan, total.schedules);
    has_more = total.failing || strategy.advance();
  }
  total.finished = total.finished && !has_more;
  total.states += strategy.states();
}

Recovered replay_or_search(const Program& program, const Recording& recording,
                           const std::function<std::optional<Outcome>()>& search_again) {
  if (auto outcome = refit(program, recording)) return {std::move(outcome), false};
  return {search_again(), true};
}

}  // namespace lockstep::detail::kernel
