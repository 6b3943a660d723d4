// Tells when a thread only waits in a loop, so that an exhaustive search of it ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cell.hpp"

namespace lockstep::detail::kernel {

enum class Loop : std::uint8_t {
  none,
  /// The thread has gone round a few times and changed nothing, but may be counting its tries.
  counting,
  /// The thread has come back to the very same state, or has been `counting` for hundreds of
  /// rounds.
  waiting,
};

/// The steps that one thread has taken since it last changed anything, or saw anything change.
class Loops {
 public:
  /// A hash of all that decides what the running thread does next.
  using StateOfThread = std::uint64_t (*)();

  /// Call before each step. `step` and `changes` are the run's counts so far.
  void arrive(std::uint32_t place, const Cell* cell, bool locks, std::size_t step,
              std::size_t changes, StateOfThread state_of_thread, std::size_t rounds_in_full);
  /// Call once the step is under way.
  void see(const Cell& cell);
  void restart();

  [[nodiscard]] Loop loop() const { return loop_; }
  /// Whether `waiting` rests on an equal state, and not on a count of rounds.
  [[nodiscard]] bool is_certain() const { return is_certain_; }
  /// While it is `waiting`: the run's counts when its last whole round began.
  [[nodiscard]] std::size_t step_before_round() const { return step_before_round_; }
  [[nodiscard]] std::size_t changes_before_round() const { return changes_before_round_; }

 private:
  struct Visit {
    std::uint32_t place;
    const Cell* cell;
    std::size_t step;
    std::size_t changes;
    std::size_t rounds = 0;
    std::uint64_t state = 0;
    std::uint32_t changes_of_cell = 0;
    bool begins_round = false;
  };

  std::vector<Visit> visits_;
  std::size_t latest_ = 0;
  Loop loop_ = Loop::none;
  bool is_certain_ = false;
  bool has_locked_ = false;
  std::size_t step_before_round_ = 0;
  std::size_t changes_before_round_ = 0;
};

}  // namespace lockstep::detail::kernel
