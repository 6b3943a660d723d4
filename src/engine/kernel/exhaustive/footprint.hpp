#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace lockstep::detail::kernel {

/// All that a step reads and writes, which is known before the step is taken.
struct Footprint {
  static constexpr std::uint32_t no_cell = ~std::uint32_t{0};

  std::array<std::uint32_t, 2> cells{no_cell, no_cell};
  bool writes = false;
  bool reaches_everything = false;
  // As `Intent` and `Cell` have them.
  bool is_on_weak_memory = false;
  std::uint32_t expects = 0;
  std::uint32_t may_hold = 0;

  /// Whether the order of the two can matter.
  [[nodiscard]] bool conflicts_with(const Footprint& other) const {
    if (reaches_everything || other.reaches_everything) return true;
    return (writes || other.writes) && std::ranges::any_of(cells, [&](std::uint32_t cell) {
             return cell != no_cell && (cell == other.cells[0] || cell == other.cells[1]);
           });
  }
};

}  // namespace lockstep::detail::kernel
