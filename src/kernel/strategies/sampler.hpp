#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "../random.hpp"
#include "../strategy.hpp"

namespace lockstep::detail::kernel {

/// What the random strategies share: how eager timeouts, spurious wake-ups and failures are in
/// this run. A subclass chooses among the moves that this lets through.
class Sampler : public Strategy {
 public:
  explicit Sampler(std::uint64_t seed) : random(seed) {}

  std::size_t next(const Choice& choice) final {
    if (choice.moves.size() == 1) return took(choice, 0);
    // With no thread ready, the default is a timeout, and any timeout will do.
    const Wake usual = choice.moves[choice.preferred].wake;
    open_.clear();
    for (std::size_t i = 0; i < choice.moves.size(); ++i) {
      const Wake wake = choice.moves[i].wake;
      if (wake == usual || (wake == Wake::timeout && timeouts_compete_)) {
        open_.push_back(i);
      } else if (random.one_in(wake == Wake::timeout ? timeout_odds_ : spurious_odds)) {
        return took(choice, i);
      }
    }
    return took(choice, choose(choice, open_));
  }

  std::size_t pick(std::size_t options) final {
    return random.one_in(pick_odds_) ? random.below(options) : 0;
  }

  std::size_t pick_seldom() final {
    if (seldom_odds_ == 0) seldom_odds_ = std::size_t{4} << random.below(4);
    return random.one_in(seldom_odds_) ? 1 : 0;
  }

 protected:
  /// One of `open`, which are indices into `choice.moves`.
  virtual std::size_t choose(const Choice& choice, const std::vector<std::size_t>& open) = 0;
  /// Hears of every move that is made, and returns `index`.
  virtual std::size_t took(const Choice& /*choice*/, std::size_t index) { return index; }

  Random random;

 private:
  static constexpr std::size_t spurious_odds = 512;
  const bool timeouts_compete_ = random.one_in(2);
  const std::size_t timeout_odds_ = std::size_t{8} << (2 * random.below(3));
  const std::size_t pick_odds_ = 1 + random.below(2);
  std::size_t seldom_odds_ = 0;
  std::vector<std::size_t> open_;
};

/// A sampler that gives each thread a priority and runs the highest.
class PrioritySampler : public Sampler {
 public:
  using Sampler::Sampler;

 protected:
  std::int64_t fresh_priority() { return static_cast<std::int64_t>(random.next() >> 1U); }

  std::int64_t& priority(ThreadId thread) {
    while (priorities_.size() <= thread) priorities_.push_back(fresh_priority());
    return priorities_[thread];
  }

  std::size_t choose(const Choice& choice, const std::vector<std::size_t>& open) final {
    priority(choice.moves.back().thread);
    std::size_t best = open.front();
    for (const std::size_t i : open) {
      if (priorities_[choice.moves[i].thread] > priorities_[choice.moves[best].thread]) best = i;
    }
    return best;
  }

 private:
  std::vector<std::int64_t> priorities_;
};

}  // namespace lockstep::detail::kernel
