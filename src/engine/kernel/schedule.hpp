#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <source_location>
#include <vector>

namespace lockstep::detail::kernel {

using Where = std::source_location;

/// Threads are numbered from 0 in the order that they start.
using ThreadId = std::uint32_t;

// Tokens and saved files store these two enums by value.

/// Why a thread can move.
enum class Wake : std::uint8_t { ready, timeout, spurious };

enum class Clock : std::uint8_t {
  any,      ///< Any timeout may fire at any step, as on a machine that stalls threads at will.
  ordered,  ///< Time stands still until no thread can move, then jumps to the earliest deadline.
};

/// A client numbers its kinds of event from 0 to one less than this.
inline constexpr std::size_t event_kinds = 32;

/// Consecutive steps of one thread. The thread runs until it has made its `ordinal`-th event of the
/// kind `event`, if `ordinal` is not 0, and then for `steps` more. `wake` applies to the first
/// step.
struct Turn {
  static constexpr std::uint32_t until_blocked = std::numeric_limits<std::uint32_t>::max() / 4;

  ThreadId thread = 0;
  Wake wake = Wake::ready;
  std::uint32_t steps = 0;
  std::uint32_t event = 0;
  std::uint32_t ordinal = 0;
  bool operator==(const Turn&) const = default;
};

/// Every decision of a run. Past the end of either list, the default is taken.
struct Schedule {
  std::vector<Turn> turns;
  std::vector<std::uint32_t> picks;  ///< Which waiter wakes, and whether a fault is injected.
  Clock clock = Clock::any;
  /// For an exhaustive search, which must be free to reorder independent steps. No thread is made
  /// to give way, a thread may wake spuriously just before the clock moves, and a client keeps its
  /// hidden state apart for each thread.
  bool is_systematic = false;
  bool operator==(const Schedule&) const = default;
};

/// A schedule, with a hash that tells whether a replay of it was the same run.
struct Recording {
  Schedule schedule;
  std::uint32_t fingerprint = 0;
  /// If set, turns are counted in steps alone and the hash is of every step, so any change to the
  /// code spoils it. Otherwise turns are tied to events, and the hash is of those and the failure.
  bool by_steps = false;
  bool operator==(const Recording&) const = default;
};

}  // namespace lockstep::detail::kernel
