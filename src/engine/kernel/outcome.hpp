// How one run ended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schedule.hpp"

namespace lockstep::detail::kernel {

struct Failure {
  std::string kind;  ///< One of the kinds below, or the client's own.
  std::string message;
};
inline constexpr std::string_view deadlock = "deadlock";
inline constexpr std::string_view step_limit = "step-limit";
inline constexpr std::string_view uncaught = "exception";
inline constexpr std::string_view crash = "crash";
/// A fault of the scheduler or of its client: see `Setup::checks_kept_moves`.
inline constexpr std::string_view stale_moves = "stale-moves";

struct Outcome {
  std::optional<Failure> failure;
  // The schedules are filled in on failure, or if `Setup::record` is set.
  Recording recording;    ///< By events: the one to store.
  Recording exact;        ///< By steps: the one to edit and compare while the code stays the same.
  bool is_whole = true;   ///< False if the schedules were longer than `Setup::longest_schedule`.
  std::size_t steps = 0;  ///< Up to the failure, if there was one.
  std::size_t switches = 0;
  std::uint64_t last_state = 0;  ///< As in `Choice::state`.
  std::uint64_t decisions = 0;   ///< A hash of them all, which tells schedules apart.
};

}  // namespace lockstep::detail::kernel
