// What is left of one exhaustive search, in lanes that jobs can take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_set>
#include <vector>

#include "../exhaustive/bounded.hpp"
#include "plan.hpp"

namespace lockstep::detail::kernel {

/// A depth-first search of its own, and what it has found in one round.
struct Lane {
  struct State {
    std::uint64_t hash;
    std::uint32_t spare_preemptions;
  };

  std::size_t number = 0;
  std::vector<Branches> stack{};
  std::uint64_t executions = 0;
  /// With a bound on preemptions, runs may repeat an execution, and these tell them apart.
  std::vector<std::uint64_t> last_states{};
  std::vector<State> searched{};
  Doubts doubts{};

  template <class Archive>
  void transfer(Archive& archive) {
    archive(number);
    archive(stack);
    archive(executions);
    archive(last_states);
    archive(searched);
    archive(doubts);
  }
};

class Tree {
 public:
  /// Makes one run, and gives the hash of its last state, or nothing if the search must stop.
  using Run = std::function<std::optional<std::uint64_t>(Strategy&)>;

  Tree(const Bounds& bounds, std::size_t jobs);

  /// Makes the runs that every shard makes, and then keeps only this shard's branches.
  void take_shard(const Run& run, std::uint64_t shard, std::uint64_t shards);
  /// Gives work to idle lanes, moves the lanes that have work to the front, and returns their
  /// number.
  std::size_t deal();
  /// Makes at most `most` runs. Several jobs may call it at once, each for a lane of its own.
  Lane work(std::size_t lane, std::uint64_t most, const Run& run);
  /// Takes back what `work` gave.
  void collect(Lane&& lane);

  /// Samples what is left with at most `most` runs, to guess how many runs that takes.
  [[nodiscard]] double estimate(std::uint64_t most, const Run& run) const;

  [[nodiscard]] std::uint64_t executions() const { return executions_ + last_states_.size(); }
  [[nodiscard]] std::size_t states() const { return searched_.size(); }
  [[nodiscard]] Doubts doubts() const { return doubts_; }

 private:
  /// Runs the last branch of `from`, which it removes, and returns the branches of that run.
  std::optional<Branches> run_next(Branches& from, const Run& run, const SearchedStates& shared,
                                   SearchedStates& own, Lane& found) const;

  const Bounds bounds_;
  std::vector<std::vector<Branches>> stacks_;
  SearchedStates searched_;
  std::unordered_set<std::uint64_t> last_states_;
  std::uint64_t executions_ = 0;
  Doubts doubts_;
};

}  // namespace lockstep::detail::kernel
