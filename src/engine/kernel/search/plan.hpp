// What a search is asked to do, and the time that it has.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>

#include "../strategy.hpp"

namespace lockstep::detail::kernel {

inline constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

class Budget {
 public:
  using Seconds = std::chrono::duration<double>;

  /// The time runs from now. With none, the budget is never spent.
  explicit Budget(std::optional<Seconds> time = std::nullopt) : time_(time) {}

  [[nodiscard]] Seconds used() const { return std::chrono::steady_clock::now() - start_; }
  [[nodiscard]] bool spent() const { return time_ && used() >= *time_; }
  /// A budget that runs from now.
  [[nodiscard]] Budget part_of_rest(double part) const {
    return Budget(time_ ? std::optional((*time_ - used()) * part) : std::nullopt);
  }

 private:
  std::optional<Seconds> time_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Plan {
  std::uint64_t seed = 0;
  std::optional<std::uint64_t> schedules{};  ///< Of all shards together.
  Budget budget{};
  Sampling sampling = Sampling::blend;
  std::span<const Sampling> blend = blend_for_few_threads;
  std::size_t jobs = 1;
  std::uint64_t shard = 0;
  std::uint64_t shards = 1;
  /// Jobs and shards take schedules in batches of this many.
  std::uint64_t batch_size = 1;
  /// So many batches of all shards together run however short the time.
  std::uint64_t least_batches = 1;
  /// Every failing run is repeated, to see that it goes the same way. So is one in this many of the
  /// others, unless it is 0.
  std::uint64_t repeats_one_in = 0;
  /// `estimate` is of all the schedules that an exhaustive search needs, or 0.
  std::function<void(std::uint64_t schedules, double estimate)> progress{};
};

}  // namespace lockstep::detail::kernel
