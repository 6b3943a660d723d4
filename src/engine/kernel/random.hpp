#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::detail::kernel {

/// The SplitMix64 finaliser.
constexpr std::uint64_t scramble(std::uint64_t z) {
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31U);
}

constexpr std::uint64_t spread(std::uint64_t hash) {
  return (hash * 0x2545f4914f6cdd1dULL) + 0x9e3779b97f4a7c15ULL;
}

/// Folds `value` into `hash`.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return scramble(spread(hash) + value);
}

/// Defined here in full, because the standard's distributions differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : counter_(spread(mix(0, seed))) {}

  std::uint64_t next() { return scramble(++counter_); }
  /// From 0 to `bound` - 1. `bound` is far below 2^32, so the bias is too small to matter.
  std::size_t below(std::size_t bound) { return ((next() >> 32U) * bound) >> 32U; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }

 private:
  std::uint64_t counter_;
};

}  // namespace lockstep::detail::kernel
