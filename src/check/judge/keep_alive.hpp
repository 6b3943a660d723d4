// Judges, on a virtual clock, that idle workers retire neither early nor late.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "lockstep/detail/platform/event.hpp"
#include "model/promises.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

class KeepAliveJudge {
 public:
  using Time = std::chrono::nanoseconds;

  /// Whether `on_event` needs to hear of it.
  static bool follows(const detail::Event& event) {
    using enum detail::EventKind;
    switch (event.kind) {
      case begin:
      case begin_with_task:
      case finish:
      case lock:
      case retire:
      case release_when_done:
      case release_abruptly:
      case set_limits:
      case found_not_empty:
      case timed_out: return true;
      default: return false;
    }
  }

  /// `keep_alive` is the pool's setting at this moment.
  std::optional<model::Breach> on_event(kernel::ThreadId thread, const detail::Event& event,
                                        Time now, Time keep_alive);

  /// When no thread can move until `next`. `minimum` idle workers may stay for any time.
  [[nodiscard]] std::optional<model::Breach> before_clock_moves(Time next, Time keep_alive,
                                                                std::int64_t minimum) const;

 private:
  struct IdleWorker {
    Time since;
    Time shortest_keep_alive;  ///< Of those in force since then.
    /// The last time that it had cause to begin its wait again: a setter, or a queued task.
    Time restarted;
  };

  std::vector<std::optional<IdleWorker>> idle_;  ///< By thread.
};

}  // namespace lockstep::check
