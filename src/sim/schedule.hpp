#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace lockstep::sim::detail {

/// Threads are numbered from 0 in the order that they start.
using ThreadId = std::uint32_t;

/// Why a thread can move. The values are stored in tokens and saved files.
enum class Wake : std::uint8_t { ready, timeout, spurious };

/// Consecutive steps of one thread. `wake` applies to the first.
struct Turn {
  ThreadId thread = 0;
  Wake wake = Wake::ready;
  std::uint32_t steps = 0;
  bool operator==(const Turn&) const = default;
};

/// Every decision of a run. Past the end of either list, the default is taken.
struct Schedule {
  std::vector<Turn> turns;
  std::vector<std::uint32_t> picks;  ///< Which waiter wakes, and whether a thread start fails.
  bool operator==(const Schedule&) const = default;
};

/// A schedule, with a hash of the steps that it led to. The hash tells when the code has changed.
struct Recording {
  Schedule schedule;
  std::uint32_t fingerprint = 0;
  bool operator==(const Recording&) const = default;
};

}  // namespace lockstep::sim::detail
