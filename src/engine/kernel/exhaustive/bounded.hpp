#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "branching.hpp"

namespace lockstep::detail::kernel {

/// For each state that has been searched, the most preemptions that there were to spare.
using SearchedStates = std::unordered_map<std::uint64_t, std::uint32_t>;

/// One run of a search of every schedule with at most so many preemptions. A preemption is a switch
/// away from a thread that could go on, a timeout that fires while some thread could, or a spurious
/// wake-up.
///
/// A state that has been searched with at least as many preemptions to spare is not searched again.
/// States are told apart by a 64-bit hash of their happens-before order.
class Bounded final : public Branching {
 public:
  /// The run adds states to `own`, and only reads `shared`. The two may be one object.
  Bounded(Path its_path, const Bounds& its_bounds, const SearchedStates& shared,
          SearchedStates& own)
      : Branching(std::move(its_path), its_bounds), shared_(shared), own_(own) {}

  void begin() override;
  std::size_t next(const Choice& choice) override;
  std::size_t pick(std::size_t options) override;
  std::size_t pick_seldom() override;
  std::size_t pick_allowed(std::size_t options, const IsAllowed& is_allowed) override;
  std::size_t pick_at_pause(const Choice& choice) override;
  void hear(Remark remark) override {
    has_vain_round_ = has_vain_round_ || remark == Remark::went_round_in_vain;
  }
  Findings finish() override;

  /// About 3 GB. Past it the search goes on, with no new states remembered.
  static constexpr std::size_t max_states = 64'000'000;

 private:
  enum class Standing : std::uint8_t { ordinary, comes_last, unwanted };

  [[nodiscard]] Standing standing_of(const Choice& choice, std::size_t index) const;
  [[nodiscard]] std::size_t usual_move(const Choice& choice) const;
  bool was_searched(std::uint64_t state);

  const SearchedStates& shared_;
  SearchedStates& own_;
  Findings found_;
  std::vector<SearchedStates::value_type> new_states_;
  std::vector<std::size_t> affordable_;
  std::uint32_t spare_ = 0;
  std::size_t spurious_wakes_ = 0;
  std::size_t seldom_picks_ = 0;
  StaleAnswers stale_answers_;
  bool has_vain_round_ = false;
  bool is_pruned_ = false;
};

}  // namespace lockstep::detail::kernel
