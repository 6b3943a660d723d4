#include "recorder.hpp"

#include <algorithm>

#include "random.hpp"

namespace lockstep::detail::kernel {

void Recorder::begin(const Strategy& strategy, std::size_t longest) {
  exact_.turns.clear();
  exact_.picks.clear();
  exact_.clock = strategy.clock;
  exact_.is_systematic = strategy.is_systematic;
  turns_by_event_.clear();
  longest_ = longest;
  is_whole_ = true;
  step_is_recorded_ = false;
  needed_turns_ = switches_ = events_ = 0;
  hash_of_steps_ = hash_of_picks_ = hash_of_events_ = hash_of_first_events_ = 0;
}

void Recorder::begin_turn(const Move& move, std::span<const Move> moves) {
  auto& turns = exact_.turns;
  if (turns.size() > longest_) {
    turns.clear();
    turns_by_event_.clear();
    is_whole_ = false;
  }
  const auto goes_on = [&](const Move& other) {
    return other.thread == turns.back().thread && other.wake == Wake::ready;
  };
  if (!turns.empty() && std::ranges::none_of(moves, goes_on))
    turns_by_event_.back() = {turns.back().thread, turns.back().wake, Turn::until_blocked};
  turns_by_event_.push_back(turns.emplace_back(Turn{move.thread, move.wake, 0}));
}

void Recorder::add_move(const Choice& choice, std::size_t index, const Context& last) {
  const Move& move = choice.moves[index];
  const auto& turns = exact_.turns;
  step_is_recorded_ = true;
  if (move.thread != last.id) ++switches_;
  if (turns.empty() || turns.back().thread != move.thread || move.wake != Wake::ready)
    begin_turn(move, choice.moves);
  if (index != choice.preferred) needed_turns_ = turns.size();
  add_step(move.thread, last);
}

void Recorder::add_step(ThreadId thread, const Context& last) {
  ++exact_.turns.back().steps;
  ++turns_by_event_.back().steps;
  const auto op = static_cast<std::uint64_t>(last.op);
  hash_of_steps_ = (hash_of_steps_ * 0x100000001b3ULL) + (std::uint64_t{thread} << 4U) + op;
}

void Recorder::add_pick(std::size_t picked) {
  if (exact_.picks.size() > longest_) {
    exact_.picks.clear();
    is_whole_ = false;
  }
  exact_.picks.push_back(static_cast<std::uint32_t>(picked));
  hash_of_picks_ = spread(hash_of_picks_) + picked;
}

void Recorder::add_event(Context& thread, std::uint32_t kind, std::uint64_t value) {
  const std::uint32_t ordinal = ++thread.events[kind];
  hash_of_events_ = mix(hash_of_events_ + value, (std::uint64_t{thread.id} * event_kinds) + kind);
  constexpr std::size_t first_events = 64;
  if (++events_ <= first_events) hash_of_first_events_ = hash_of_events_;
  if (!step_is_recorded_) return;
  Turn& turn = turns_by_event_.back();
  turn = {turn.thread, turn.wake, 0, kind, ordinal};
}

void Recorder::add_failure(std::string_view kind) {
  // How many events come before the limit changes with any step that is added to the code.
  if (kind == step_limit) hash_of_events_ = hash_of_first_events_;
  for (const char c : kind) hash_of_events_ = mix(hash_of_events_, static_cast<unsigned char>(c));
}

void Recorder::finish(Outcome& outcome, bool with_schedules) const {
  const std::uint64_t steps = mix(hash_of_steps_, outcome.steps);
  outcome.switches = switches_;
  outcome.decisions = steps + hash_of_picks_;
  outcome.is_whole = is_whole_;
  outcome.exact = {{}, static_cast<std::uint32_t>(steps >> 39U), true};
  outcome.recording = {{}, static_cast<std::uint32_t>(hash_of_events_ >> 39U), false};
  if (!with_schedules || !is_whole_) return;
  Schedule& kept = outcome.exact.schedule = exact_;
  while (!kept.picks.empty() && kept.picks.back() == 0) kept.picks.pop_back();
  outcome.recording.schedule = {turns_by_event_, kept.picks, kept.clock, kept.is_systematic};
  kept.turns.resize(needed_turns_);
  outcome.recording.schedule.turns.resize(needed_turns_);
}

}  // namespace lockstep::detail::kernel
