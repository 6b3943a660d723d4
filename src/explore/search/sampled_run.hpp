// One run of a sampled search. If it can, it starts at the end of a prefix that has been copied. It
// makes the same choices either way, so a seed gives the same result.
#pragma once

#include <array>
#include <memory>

#include "engine/kernel/random.hpp"
#include "explore/search/program.hpp"

namespace lockstep::explore {

/// The picks of a run while it has one thread. They are apart from the sampler's, so that it is
/// cheap to ask whether a prefix has the same.
class EarlyPicks {
 public:
  explicit EarlyPicks(std::uint64_t seed);

  std::size_t pick(std::size_t options);
  std::size_t pick_seldom();
  /// If not, no other run is likely to have the same prefix.
  [[nodiscard]] bool are_usual() const { return !has_seldom_ && count_ <= made_.size(); }
  /// Goes on from `other`'s picks, which are usual, if it would have made them too.
  bool follow(const EarlyPicks& other);

 private:
  struct Pick {
    std::size_t options, picked;
    std::size_t seldom_count;  ///< Before it.
  };
  kernel::Random random_;
  std::size_t odds_;
  bool has_seldom_;
  std::array<Pick, 8> made_{};
  std::size_t count_ = 0;
  std::size_t seldom_count_ = 0;  ///< Of the calls to `pick_seldom`.
};

/// Asks `sampler` only once there is a choice of moves or a second thread.
class SampledRun final : public kernel::Strategy {
 public:
  SampledRun(std::unique_ptr<kernel::Strategy> sampler, std::uint64_t seed);

  /// As `run_program`. With `may_skip_prefix`, a failure may lack what it would say of the prefix.
  kernel::Outcome run(const MainCall& entry, Conditions conditions, bool may_skip_prefix);

  std::size_t next(const kernel::Choice& choice) override;
  std::size_t pick(std::size_t options) override;
  std::size_t pick_seldom() override;
  std::size_t pick_among_many(std::size_t options) override;

 private:
  bool copy_prefix(const MainCall& entry, Conditions conditions);

  const std::unique_ptr<kernel::Strategy> sampler_;
  EarlyPicks early_;
};

/// Call before a search of another program or test case.
void forget_prefixes();

}  // namespace lockstep::explore
