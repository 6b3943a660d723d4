// Writes down a run's decisions as it goes, and its first failure.
#include <algorithm>

#include "scheduler.hpp"

namespace lockstep::detail::kernel {

void Scheduler::begin_turn(const Move& move) {
  auto& turns = exact_.turns;
  const auto goes_on = [&](const Move& other) {
    return other.thread == turns.back().thread && other.wake == Wake::ready;
  };
  if (!turns.empty() && std::ranges::none_of(moves_, goes_on))
    turns_by_event_.back() = {turns.back().thread, turns.back().wake, Turn::until_blocked};
  turns_by_event_.push_back(turns.emplace_back(Turn{move.thread, move.wake, 0}));
}

void Scheduler::record(const Move& move, bool is_default) {
  auto& turns = exact_.turns;
  if (move.thread != current_->id) ++outcome_.switches;
  if (turns.empty() || turns.back().thread != move.thread || move.wake != Wake::ready)
    begin_turn(move);
  if (!is_default) needed_turns_ = turns.size();
  record_step_of_turn(move.thread);
}

void Scheduler::record_step_of_turn(ThreadId thread) {
  ++exact_.turns.back().steps;
  ++turns_by_event_.back().steps;
  const auto op = static_cast<std::uint64_t>(current_->op);
  hash_of_steps_ = (hash_of_steps_ * 0x100000001b3ULL) + (std::uint64_t{thread} << 4U) + op;
}

std::size_t Scheduler::record_pick(std::size_t picked) {
  exact_.picks.push_back(static_cast<std::uint32_t>(picked));
  learn(picked);
  return picked;
}

void Scheduler::note_event(std::uint32_t kind, std::uint64_t value) {
  if (quiet_) return;
  const std::uint32_t ordinal = ++current_->events[kind];
  hash_of_events_ =
      mix(hash_of_events_ + value, (std::uint64_t{current_->id} * event_kinds) + kind);
  constexpr std::size_t first_events = 64;
  if (++events_noted_ <= first_events) hash_of_first_events_ = hash_of_events_;
  if (!step_is_recorded_) return;
  Turn& turn = turns_by_event_.back();
  turn = {turn.thread, turn.wake, 0, kind, ordinal};
}

void Scheduler::fail(std::string kind, std::string message) {
  if (failed()) return;
  const AllocationsMayFail ours(false);
  // How many events come before the limit changes with any step that is added to the code.
  if (kind == step_limit) hash_of_events_ = hash_of_first_events_;
  for (const char c : kind) hash_of_events_ = mix(hash_of_events_, static_cast<unsigned char>(c));
  outcome_.failure = {std::move(kind), std::move(message)};
  keep_schedule();
  own_move_ = no_move;
  setup_.observer = nullptr;
  setup_.trace = nullptr;
  setup_.max_steps += steps_;
}

void Scheduler::keep_schedule() {
  outcome_.steps = steps_;
  outcome_.exact = {{}, static_cast<std::uint32_t>(mix(hash_of_steps_, steps_) >> 39U), true};
  outcome_.recording = {{}, static_cast<std::uint32_t>(hash_of_events_ >> 39U), false};
  if (!failed() && !setup_.record) return;
  Schedule& kept = outcome_.exact.schedule = exact_;
  while (!kept.picks.empty() && kept.picks.back() == 0) kept.picks.pop_back();
  outcome_.recording.schedule = {turns_by_event_, kept.picks, kept.clock};
  kept.turns.resize(needed_turns_);
  outcome_.recording.schedule.turns.resize(needed_turns_);
}

}  // namespace lockstep::detail::kernel
