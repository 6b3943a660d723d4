#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep::detail::kernel {

/// Folds `value` into `hash`, with the SplitMix64 finaliser.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  std::uint64_t z = (hash * 0x2545f4914f6cdd1dULL) + value + 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31U);
}

/// Defined here in full, because the standard's distributions differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(mix(0, seed)) {}

  std::uint64_t next() { return mix(seed_, ++drawn_); }
  /// From 0 to `bound` - 1. `bound` is far below 2^32, so the bias is too small to matter.
  std::size_t below(std::size_t bound) { return ((next() >> 32U) * bound) >> 32U; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace lockstep::detail::kernel
