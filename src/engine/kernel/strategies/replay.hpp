#pragma once

#include <cstddef>
#include <utility>

#include "../strategy.hpp"

namespace lockstep::detail::kernel {

/// Follows a schedule. A turn whose thread cannot move is cut short, so that any edit of a
/// schedule is still a schedule; the fingerprint tells whether the run was the recorded one.
class Replay final : public Strategy {
 public:
  explicit Replay(Schedule schedule) : schedule_(std::move(schedule)) {
    clock = schedule_.clock;
    is_systematic = schedule_.is_systematic;
    reads_state = false;
  }

  std::size_t next(const Choice& choice) override {
    for (; turn_ < schedule_.turns.size(); ++turn_, taken_ = after_event_ = 0) {
      const Turn& turn = schedule_.turns[turn_];
      const bool past_event =
          turn.ordinal == 0 || (taken_ > 0 && choice.events[turn.event] >= turn.ordinal);
      if (past_event && after_event_ >= turn.steps) continue;
      const Wake wake = taken_ == 0 ? turn.wake : Wake::ready;
      for (std::size_t i = 0; i < choice.moves.size(); ++i) {
        if (choice.moves[i].thread == turn.thread && choice.moves[i].wake == wake) {
          ++taken_;
          if (past_event) ++after_event_;
          return i;
        }
      }
    }
    return choice.preferred;
  }

  std::size_t pick(std::size_t options) override {
    return pick_ < schedule_.picks.size() ? schedule_.picks[pick_++] % options : 0;
  }

 private:
  Schedule schedule_;
  std::size_t turn_ = 0;
  std::size_t taken_ = 0;
  std::size_t after_event_ = 0;
  std::size_t pick_ = 0;
};

}  // namespace lockstep::detail::kernel
