#include "check/judge/keep_alive.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/kernel/trace.hpp"

namespace lockstep::check {

using detail::EventKind;
using kernel::duration_text;

std::optional<model::Breach> KeepAliveJudge::on_event(kernel::ThreadId thread,
                                                      const detail::Event& event, Time now,
                                                      Time keep_alive) {
  if (thread >= idle_.size()) idle_.resize(thread + 8);
  std::optional<IdleWorker>& self = idle_[thread];
  using enum EventKind;
  switch (event.kind) {
    case begin:
    case begin_with_task:
    case finish: self = {now, keep_alive, now}; break;
    case found_not_empty:
      if (self) self->restarted = now;
      break;
    case set_limits:
      for (auto& worker : idle_) {
        if (worker)
          worker = {worker->since, std::min(worker->shortest_keep_alive, keep_alive), now};
      }
      break;
    case timed_out:
      // A setter may have stored a new keep-alive, and not yet have reported it.
      if (!self || now - self->since >= std::min(self->shortest_keep_alive, keep_alive)) break;
      return model::Breach{
          "core-floor",
          fmt::format("a worker timed out after {}, before its keep-alive of {}",
                      duration_text(now - self->since), duration_text(self->shortest_keep_alive))};
    default: self.reset();
  }
  return std::nullopt;
}

std::optional<model::Breach> KeepAliveJudge::before_clock_moves(Time next, Time keep_alive,
                                                                std::int64_t minimum) const {
  const auto overstays = [&](const std::optional<IdleWorker>& worker) {
    return worker && next - worker->restarted > keep_alive;
  };
  if (std::ranges::count_if(idle_, overstays) <= minimum) return std::nullopt;
  return model::Breach{
      "core-floor",
      "a surplus worker stays idle for longer than its keep-alive of " + duration_text(keep_alive)};
}

}  // namespace lockstep::check
