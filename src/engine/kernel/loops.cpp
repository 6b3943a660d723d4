#include "loops.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::detail::kernel {
namespace {

constexpr std::size_t most_steps_in_a_round = 128;
// A client that cannot see a thread's state may give one place to several calls, and cannot see
// the plain writes that a loop under a lock usually makes.
constexpr std::size_t unseen_rounds_before_counting = 8;
constexpr std::size_t unseen_locked_rounds_before_counting = 32;
constexpr std::size_t counting_rounds_before_waiting = 253;

}  // namespace

void Loops::arrive(std::uint32_t place, const Cell* cell, bool locks, std::size_t step,
                   std::size_t changes, StateOfThread state_of_thread, std::size_t rounds_in_full) {
  has_locked_ = has_locked_ || locks;
  const auto visit = std::ranges::find_if(
      visits_, [&](const Visit& one) { return one.place == place && one.cell == cell; });
  if (visit == visits_.end()) {
    if (loop_ != Loop::none || visits_.size() == most_steps_in_a_round) restart();
    latest_ = visits_.size();
    visits_.push_back({place, cell, step, changes});
    return;
  }
  latest_ = static_cast<std::size_t>(visit - visits_.begin());
  ++visit->rounds;
  if (loop_ != Loop::waiting) {
    // The hash is costly, and a loop whose first rounds differ usually goes on differing.
    if (state_of_thread != nullptr && visit->rounds <= rounds_in_full + 1) {
      const std::uint64_t before = std::exchange(visit->state, state_of_thread());
      is_certain_ = visit->rounds > 1 && before == visit->state;
    }
    const std::size_t enough = state_of_thread != nullptr ? rounds_in_full
                               : has_locked_              ? unseen_locked_rounds_before_counting
                                                          : unseen_rounds_before_counting;
    if (visit->rounds >= enough) loop_ = Loop::counting;
    visit->begins_round =
        is_certain_ || visit->rounds >= rounds_in_full + counting_rounds_before_waiting;
    if (visit->begins_round) loop_ = Loop::waiting;
  }
  if (visit->begins_round) {
    step_before_round_ = visit->step;
    changes_before_round_ = visit->changes;
  }
  visit->step = step;
  visit->changes = changes;
}

void Loops::see(const Cell& cell) {
  if (latest_ >= visits_.size()) return;
  Visit& visit = visits_[latest_];
  if (std::exchange(visit.changes_of_cell, cell.changes) != cell.changes && visit.rounds > 0)
    restart();
}

void Loops::restart() {
  visits_.clear();
  loop_ = Loop::none;
  is_certain_ = has_locked_ = false;
}

}  // namespace lockstep::detail::kernel
