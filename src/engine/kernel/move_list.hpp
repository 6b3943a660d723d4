// The moves that a strategy may choose from. The list is kept from step to step, since most steps
// change no other thread's move, and listing moves is the largest cost of a step.
#pragma once

#include <cstddef>
#include <vector>

#include "strategy.hpp"
#include "thread_table.hpp"

namespace lockstep::detail::kernel {

/// `last` is the thread that took the step before.
class MoveList {
 public:
  explicit MoveList(const ThreadTable& threads) : threads_(threads) {}

  void begin_run(Clock clock, bool is_systematic, bool has_spurious_wakes) {
    clock_ = clock;
    is_systematic_ = is_systematic;
    streak_ = early_timeouts_ = 0;
    spurious_wakes_ = has_spurious_wakes || is_systematic ? 0 : most_spurious_wakes;
  }

  /// Call when the moves of any thread but the running one may have changed.
  void outdate() { own_move_ = no_move; }
  /// Whether the list is still right, once it has the next move of `last`.
  bool keep(const Context& last) {
    if (own_move_ == no_move || must_yield(last) || !threads_.can_run(last)) return false;
    moves_[own_move_] = move_of(last, Wake::ready);
    return true;
  }
  [[nodiscard]] bool equals_new_list(const Context& last) const;
  /// False if no thread can move, unless by a spurious wake-up.
  bool list(const Context& last);
  /// False unless `last` must give way, and another thread can move. A systematic search may still
  /// choose `last`.
  bool list_after_yield(const Context& last);
  void keep_only(std::size_t index);

  Choice& choice() { return choice_; }
  /// If move `index` continues the turn of `last`, makes it and returns true.
  bool goes_on(std::size_t index, Context& last) {
    if (index != own_move_) return false;
    last.woken_by = Wake::ready;
    ++streak_;
    return true;
  }
  Context& make(std::size_t index, const Context& last);
  /// The steps that the running thread has taken in a row.
  [[nodiscard]] std::size_t streak() const { return streak_; }
  void set_streak(std::size_t steps) { streak_ = steps; }

 private:
  static constexpr std::size_t no_move = ~std::size_t{0};
  // Fairness. Without these bounds a thread could spin, time out or wake for ever while another,
  // which would end that, never gets a turn. A systematic search has bounds of its own.
  static constexpr std::size_t longest_turn = 500;
  static constexpr std::size_t most_early_timeouts = 12;
  static constexpr std::size_t most_spurious_wakes = 2;

  static Move move_of(const Context& thread, Wake wake) {
    return {thread.id, wake, thread.op != Op::load, thread.cell, thread.also};
  }
  [[nodiscard]] bool must_yield(const Context& last) const {
    return last.op == Op::yield || streak_ >= longest_turn;
  }
  std::size_t fill(const Context& last, bool skips_last);
  bool offer(const Context& last, std::size_t preferred, bool yielded);

  const ThreadTable& threads_;
  Clock clock_{};
  bool is_systematic_ = false;
  std::vector<Move> moves_;
  std::vector<Context*> movers_;
  Choice choice_{};
  std::size_t own_move_ = no_move;  ///< The running thread's, while the list is right.
  std::size_t streak_ = 0, early_timeouts_ = 0, spurious_wakes_ = 0;
};

}  // namespace lockstep::detail::kernel
