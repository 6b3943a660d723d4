#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "../random.hpp"
#include "../strategy.hpp"

namespace lockstep::detail::kernel {

/// What the random strategies share: how eager timeouts, spurious wake-ups and failures are in
/// this run. `Self::choose(choice, open)` gives one of the moves that this lets through, as an
/// index into `choice.moves`. It is not virtual, because it is called for every step.
template <class Self>
class Sampler : public Strategy {
 public:
  [[gnu::flatten]] std::size_t next(const Choice& choice) final {
    return static_cast<Self&>(*this).took(choice, choice.moves.size() == 1 ? 0 : draw(choice));
  }

  std::size_t pick(std::size_t options) final {
    return random.one_in(pick_odds_) ? random.below(options) : 0;
  }

  std::size_t pick_among_many(std::size_t options) final {
    constexpr std::size_t few = 6;
    return pick(options <= few || random.one_in(4) ? options : few);
  }

  std::size_t pick_seldom() final {
    if (seldom_odds_ == 0) seldom_odds_ = std::size_t{4} << random.below(4);
    return random.one_in(seldom_odds_) ? 1 : 0;
  }

  /// Hears of every move that is made, and returns `index`. `Self` may have its own.
  static std::size_t took(const Choice& /*choice*/, std::size_t index) { return index; }

 protected:
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): `PrioritySampler` stands in between
  explicit Sampler(std::uint64_t seed) : random(seed) { reads_state = false; }

  Random random;

 private:
  /// A move that does not compete with the others, but is made at once with these odds.
  struct Rare {
    std::uint32_t index;
    std::uint32_t odds;
  };

  std::size_t draw(const Choice& choice) {
    if (!choice.same_threads) sort_moves(choice);
    for (const Rare& move : rare_) {
      if (random.one_in(move.odds)) return move.index;
    }
    // Spinning threads with high priorities could otherwise give way only to one another. And two
    // that retry for each other's locks would always be stopped where they hold their own.
    yields_ += choice.yielded ? 1 : 0;
    if (yields_ > yields_before_fairness && random.one_in(choice.yielded ? 2 : 8))
      return open_[random.below(open_.size())];
    return static_cast<Self&>(*this).choose(choice, open_);
  }

  [[gnu::noinline]] void sort_moves(const Choice& choice) {
    // With no thread ready, the default is a timeout, and any timeout will do.
    const Wake usual = choice.moves[choice.preferred].wake;
    open_.reserve(8);
    rare_.reserve(8);
    open_.clear();
    rare_.clear();
    for (std::uint32_t i = 0; i < choice.moves.size(); ++i) {
      const Wake wake = choice.moves[i].wake;
      if (wake == usual || (wake == Wake::timeout && timeouts_compete_)) {
        open_.push_back(i);
      } else {
        rare_.push_back({i, std::uint32_t(wake == Wake::timeout ? timeout_odds_ : spurious_odds)});
      }
    }
  }

  static constexpr std::size_t spurious_odds = 512;
  static constexpr std::size_t yields_before_fairness = 64;
  std::size_t yields_ = 0;
  const bool timeouts_compete_ = random.one_in(2);
  const std::size_t timeout_odds_ = std::size_t{8} << (2 * random.below(3));
  const std::size_t pick_odds_ = 1 + random.below(2);
  std::size_t seldom_odds_ = 0;
  std::vector<std::uint32_t> open_;
  std::vector<Rare> rare_;
};

/// A sampler that gives each thread a priority and runs the highest.
template <class Self>
class PrioritySampler : public Sampler<Self> {
 public:
  std::size_t choose(const Choice& choice, std::span<const std::uint32_t> open) {
    priority(choice.moves.back().thread);
    std::uint32_t best = 0;
    std::int64_t highest = std::numeric_limits<std::int64_t>::min();
    for (const std::uint32_t i : open) {
      // With no branch, since random priorities would defeat the processor's prediction.
      const std::int64_t its_priority = priorities_[choice.moves[i].thread];
      best += (i - best) * std::uint32_t{its_priority > highest};
      highest = std::max(highest, its_priority);
    }
    return best;
  }

 private:
  friend Self;
  explicit PrioritySampler(std::uint64_t seed) : Sampler<Self>(seed) {}

  std::int64_t fresh_priority() { return static_cast<std::int64_t>(this->random.next() >> 1U); }

  void redraw_those_in_conflict(const Choice& choice, std::size_t taken, std::size_t step) {
    const Move& made = choice.moves[taken];
    // Busy threads could otherwise pass over a very low priority for millions of steps.
    const bool draws_all = step % 1024 == 0;
    for (const Move& other : choice.moves) {
      if (draws_all || &other == &made || made.conflicts_with(other))
        priority(other.thread) = fresh_priority();
    }
  }

  std::int64_t& priority(ThreadId thread) {
    if (priorities_.size() <= thread) draw_priorities_up_to(thread);
    return priorities_[thread];
  }

  /// Out of line, so that `priority`, which every step calls, is inlined.
  [[gnu::noinline]] void draw_priorities_up_to(ThreadId thread) {
    if (priorities_.empty()) priorities_.reserve(8);
    while (priorities_.size() <= thread) priorities_.push_back(fresh_priority());
  }

  std::vector<std::int64_t> priorities_;
};

}  // namespace lockstep::detail::kernel
