#include "refit.hpp"

#include <algorithm>
#include <array>

#include "../random.hpp"
#include "../strategies/replay.hpp"

namespace lockstep::detail::kernel {
namespace {

constexpr std::size_t most_runs_to_refit = 4000;
constexpr std::size_t most_steps_to_refit = 3'000'000;

Schedule shift_some_turns(Schedule schedule, Random& random) {
  constexpr std::array shifts{1, 1, 1, 2, 2, 3, 4, -1, -1, -2, -3};
  // One added step usually puts several turns out by the same amount.
  const bool all_alike = random.one_in(2);
  int shift = shifts[random.below(shifts.size())];
  for (Turn& turn : schedule.turns) {
    if (turn.steps == Turn::until_blocked || random.one_in(2)) continue;
    if (!all_alike) shift = shifts[random.below(shifts.size())];
    turn.steps =
        static_cast<std::uint32_t>(std::max<std::int64_t>(std::int64_t{turn.steps} + shift, 0));
  }
  return schedule;
}

}  // namespace

bool fits(const Outcome& outcome, const Recording& recording) {
  return (recording.by_steps ? outcome.exact : outcome.recording).fingerprint ==
         recording.fingerprint;
}

std::optional<Outcome> refit(const Program& program, const Recording& recording,
                             const Budget& budget) {
  Random random(recording.fingerprint);
  // A hash of every step cannot match once the steps have changed.
  const std::size_t runs = recording.by_steps ? 1 : most_runs_to_refit;
  for (std::size_t run = 0, steps = 0; run < runs && steps < most_steps_to_refit; ++run) {
    Replay replay(run == 0 ? recording.schedule : shift_some_turns(recording.schedule, random));
    Outcome outcome = program(replay);
    if (fits(outcome, recording)) return outcome;
    if (budget.spent()) break;
    steps += outcome.steps;
  }
  return std::nullopt;
}

}  // namespace lockstep::detail::kernel
