#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "../strategy.hpp"

namespace lockstep::detail::kernel {

/// Depth-first search of every schedule with at most so many preemptions. A preemption is a switch
/// away from a thread that could go on, or a timeout that fires while some thread could. With
/// `spurious`, a run may also have one spurious wake-up, which counts as a preemption. Use one
/// object for all runs, and call `advance` between them.
///
/// With `cache`, a state that has been searched with at least as many preemptions to spare is not
/// searched again. States are told apart by a 64-bit hash of their happens-before order.
class Exhaustive final : public Strategy {
 public:
  Exhaustive(std::size_t preemptions, bool cache, bool spurious = false)
      : bound_(preemptions), spare_(preemptions), cache_(cache), spurious_(spurious) {}

  std::size_t next(const Choice& choice) override;
  std::size_t pick(std::size_t options) override;

  /// Prepares the next run. False when there is none.
  bool advance();

  [[nodiscard]] std::size_t states() const { return searched_.size(); }

  /// About 3 GB. Past it the search goes on, with no new states remembered.
  static constexpr std::size_t max_states = 64'000'000;

 private:
  struct Branch {
    std::size_t taken;
    std::size_t options;
  };

  std::size_t branch(std::size_t options);
  bool already_searched(std::uint64_t state);

  const std::size_t bound_;
  std::size_t spare_;
  const bool cache_;
  const bool spurious_;
  bool woke_spuriously_ = false;
  bool pruned_ = false;
  std::size_t depth_ = 0;
  std::vector<Branch> path_;
  std::vector<std::size_t> affordable_;
  std::unordered_map<std::uint64_t, std::size_t> searched_;
};

}  // namespace lockstep::detail::kernel
