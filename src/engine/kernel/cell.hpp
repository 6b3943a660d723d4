#pragma once

#include <cstdint>
#include <optional>

#include "schedule.hpp"

namespace lockstep::detail::kernel {

/// Anything that threads share.
struct Cell {
  std::uint32_t run = 0;     ///< The one that `number` and `history` are of.
  std::uint32_t number = 0;  ///< In order of first use, since a cell may take a dead one's address.
  std::uint64_t history = 0;      ///< A hash of the steps that led to its last write.
  std::optional<ThreadId> owner;  ///< Of a mutex.
  std::uint32_t changes = 0;      ///< Of an atomic's value.
  /// The values that a swap could replace, each as one bit that the client chooses.
  std::uint32_t may_hold = ~std::uint32_t{0};
};

}  // namespace lockstep::detail::kernel
