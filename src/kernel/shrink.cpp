#include "shrink.hpp"

#include <algorithm>
#include <tuple>

#include "strategies/replay.hpp"

namespace lockstep::detail::kernel {
namespace {

constexpr std::size_t most_runs_to_shrink = 2000;
constexpr std::size_t most_steps_to_shrink = 3'000'000;

/// The edits that begin at one turn, largest first.
std::vector<Schedule> edits_at(const Schedule& schedule, std::size_t at) {
  std::vector<Schedule> edits;
  const auto edit = [&]() -> std::vector<Turn>& { return edits.emplace_back(schedule).turns; };
  const Turn turn = schedule.turns[at];
  edit().resize(at);
  edit()[at].steps = 0;
  edit()[at].steps = Turn::until_blocked;
  for (std::size_t later = at + 1; later < schedule.turns.size(); ++later) {
    const Turn next = schedule.turns[later];
    if (next.thread != turn.thread) continue;
    // Join two turns of one thread, at the earlier place or at the later.
    for (const bool early : {true, false}) {
      std::vector<Turn>& turns = edit();
      turns[early ? at : later] = {turn.thread, turn.wake, turn.steps + next.steps};
      turns[early ? later : at].steps = 0;
    }
    break;
  }
  if (at + 1 < schedule.turns.size()) {
    std::vector<Turn>& turns = edit();
    std::swap(turns[at], turns[at + 1]);
  }
  if (turn.steps > 1) edit()[at].steps = turn.steps - 1;
  return edits;
}

auto cost(const Outcome& outcome) {
  const Schedule& schedule = outcome.exact.schedule;
  const auto events = std::ranges::count_if(schedule.picks, [](auto pick) { return pick != 0; });
  return std::tuple(outcome.switches, outcome.steps, events, schedule.turns.size());
}

}  // namespace

bool fails_alike(const Outcome& candidate, const Outcome& failing) {
  return candidate.failure && failing.failure && candidate.failure->kind == failing.failure->kind;
}

bool is_simpler(const Outcome& a, const Outcome& b) { return cost(a) < cost(b); }

Outcome shrink_schedule(const Program& program, Outcome failing) {
  std::size_t runs = 0;
  std::size_t steps = 0;
  const auto improves = [&](const Schedule& schedule) {
    if (++runs > most_runs_to_shrink || steps > most_steps_to_shrink) return false;
    Replay replay(schedule);
    Outcome outcome = program(replay);
    steps += outcome.steps;
    if (!fails_alike(outcome, failing) || !is_simpler(outcome, failing)) return false;
    failing = std::move(outcome);
    return true;
  };

  const Schedule& best = failing.exact.schedule;
  for (bool improved = true; improved;) {
    improved = false;
    for (std::size_t at = 0; at < best.picks.size(); ++at) {
      Schedule edit = best;
      if (std::exchange(edit.picks[at], 0) != 0 && improves(edit)) improved = true;
    }
    for (std::size_t at = 0; at < best.turns.size() && runs < most_runs_to_shrink; ++at) {
      if (std::ranges::any_of(edits_at(best, at), improves)) improved = true;
    }
  }
  return failing;
}

}  // namespace lockstep::detail::kernel
