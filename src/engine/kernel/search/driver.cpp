#include "driver.hpp"

#include "../crash.hpp"
#include "../strategies/pairs.hpp"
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
  std::unique_ptr<Strategy> sampler = sampling == Sampling::pairs && corpus != nullptr
                                          ? std::make_unique<Pairs>(seed, *corpus, *notes)
                                          : make_sampler(sampling, seed, length);
  sampler->clock = clock;
  return sampler;
}

Completeness& Completeness::operator+=(const Completeness& more) {
  finished = finished && more.finished;
  executions += more.executions;
  complete_to = std::min(complete_to, more.complete_to);
  schedules_left += more.schedules_left;
  doubts |= more.doubts;
  return *this;
}

void Totals::append(Totals&& later) {
  schedules += later.schedules;
  steps += later.steps;
  std::ranges::move(later.pair_notes, std::back_inserter(pair_notes));
  *this += later;
  states += later.states;
  std::ranges::move(later.lanes, std::back_inserter(lanes));
  failing = std::move(later.failing);
  repeats = later.repeats;
}

void Totals::count(Outcome outcome, const Program& program, const Plan& plan,
                   std::uint64_t number) {
  ++schedules;
  steps += outcome.steps;
  last_state = outcome.last_state;
  const bool is_spot_check = plan.repeats_one_in != 0 && number % plan.repeats_one_in == 0;
  if (outcome.failure || is_spot_check) repeats = goes_the_same_way(outcome, program);
  if (outcome.failure || !repeats) failing = std::move(outcome);
}

Recovered replay_or_search(const Program& program, const Recording& recording,
                           const std::function<std::optional<Outcome>()>& search_again,
                           const Budget& budget) {
  if (auto outcome = refit(program, recording, budget)) return {std::move(outcome), false};
  return {search_again(), true};
}

}  // namespace lockstep::detail::kernel
