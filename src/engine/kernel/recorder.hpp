// Writes down a run's decisions as it goes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "outcome.hpp"
#include "strategy.hpp"
#include "thread.hpp"

namespace lockstep::detail::kernel {

class Recorder {
 public:
  /// A schedule of more than `longest` turns or picks is dropped.
  void begin(const Strategy& strategy, std::size_t longest);

  /// `last` took the step before.
  void add_move(const Choice& choice, std::size_t index, const Context& last);
  /// For a thread that goes on with its turn.
  void add_step(ThreadId thread, const Context& last);
  /// The step that follows is no decision, so no event in it ends a turn.
  void skip_step() { step_is_recorded_ = false; }
  void add_pick(std::size_t picked);
  void add_event(Context& thread, std::uint32_t kind, std::uint64_t value);
  void add_failure(std::string_view kind);

  /// Fills in all but the failure and the steps, which it reads.
  void finish(Outcome& outcome, bool with_schedules) const;

  [[nodiscard]] Clock clock() const { return exact_.clock; }
  [[nodiscard]] std::size_t switches() const { return switches_; }

 private:
  void begin_turn(const Move& move, std::span<const Move> moves);

  Schedule exact_;
  std::vector<Turn> turns_by_event_;  ///< One for each turn of `exact_`.
  std::size_t longest_ = 0;
  bool is_whole_ = true;
  bool step_is_recorded_ = false;
  std::size_t needed_turns_ = 0;  ///< The turns after these are what the default would do.
  std::size_t switches_ = 0;
  std::uint64_t hash_of_steps_ = 0;
  std::uint64_t hash_of_picks_ = 0;
  std::uint64_t hash_of_events_ = 0;
  std::uint64_t hash_of_first_events_ = 0;
  std::size_t events_ = 0;
};

}  // namespace lockstep::detail::kernel
