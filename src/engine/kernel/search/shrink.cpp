#include "shrink.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "../strategies/replay.hpp"

namespace lockstep::detail::kernel {
namespace {

constexpr std::size_t most_runs_to_shrink = 2000;
constexpr std::size_t most_steps_to_shrink = 3'000'000;

/// With more turns or picks than this, whole ranges are edited before single ones.
constexpr std::size_t long_schedule = 32;

Schedule without_last_turns(Schedule schedule, std::size_t count) {
  schedule.turns.resize(schedule.turns.size() - count);
  return schedule;
}

Schedule with_usual_picks(Schedule schedule, std::size_t at, std::size_t count) {
  std::ranges::fill(
      std::span(schedule.picks).subspan(at, std::min(count, schedule.picks.size() - at)), 0);
  return schedule;
}

/// Of these turns, each thread keeps its first and its last, which takes the steps of those
/// between. So a lock that is held where they begin, or where they end, can be held there still.
Schedule with_turns_joined(Schedule schedule, std::size_t at, std::size_t count) {
  std::map<ThreadId, Turn*> latest;
  for (Turn& turn :
       std::span(schedule.turns).subspan(at, std::min(count, schedule.turns.size() - at))) {
    const auto [before, is_first] = latest.try_emplace(turn.thread, nullptr);
    if (is_first) continue;
    if (before->second != nullptr) turn.steps += std::exchange(before->second->steps, 0);
    before->second = &turn;
  }
  return schedule;
}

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

Outcome shrink_schedule(const Program& program, Outcome failing, const Budget& budget) {
  std::size_t runs = 0;
  std::size_t steps = 0;
  // A long run gets enough tries to halve its schedule down to a few turns.
  const bool is_long = failing.exact.schedule.turns.size() > long_schedule ||
                       failing.exact.schedule.picks.size() > long_schedule;
  const std::size_t most_steps = std::clamp(is_long ? 150 * failing.steps : 0, most_steps_to_shrink,
                                            10 * most_steps_to_shrink);
  const auto may_go_on = [&] {
    return runs < most_runs_to_shrink && steps <= most_steps && !budget.spent();
  };
  const auto improves = [&](const Schedule& schedule) {
    if (!may_go_on()) return false;
    ++runs;
    Replay replay(schedule);
    Outcome outcome = program(replay);
    steps += outcome.steps;
    if (!fails_alike(outcome, failing) || !is_simpler(outcome, failing)) return false;
    failing = std::move(outcome);
    return true;
  };

  const Schedule& best = failing.exact.schedule;
  for (std::size_t size = best.turns.size() / 2; best.turns.size() > long_schedule && size > 4;
       size /= 2) {
    while (size < best.turns.size() && improves(without_last_turns(best, size))) {
    }
  }
  for (std::size_t size = best.picks.size(); best.picks.size() > long_schedule && size > 4;
       size /= 2) {
    for (std::size_t at = 0; at < best.picks.size() && may_go_on(); at += size) {
      if (const Schedule edit = with_usual_picks(best, at, size); edit != best) improves(edit);
    }
  }
  for (std::size_t size = best.turns.size(); best.turns.size() > long_schedule && size > 4;
       size /= 2) {
    for (std::size_t at = 0; at < best.turns.size() && may_go_on();) {
      const std::size_t before = best.turns.size();
      if (!improves(with_turns_joined(best, at, size)) || best.turns.size() >= before) at += size;
    }
  }
  for (bool improved = true; improved;) {
    improved = false;
    for (std::size_t at = 0; at < best.picks.size() && may_go_on(); ++at) {
      if (best.picks[at] != 0 && improves(with_usual_picks(best, at, 1))) improved = true;
    }
    for (std::size_t at = 0; at < best.turns.size() && may_go_on(); ++at) {
      if (std::ranges::any_of(edits_at(best, at), improves)) improved = true;
    }
  }
  return failing;
}

}  // namespace lockstep::detail::kernel
