// The pool as a client of the kernel: its events become anchors for schedules and rows of a trace.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "../kernel/scheduler.hpp"
#include "lockstep/detail/platform/event.hpp"

namespace lockstep::sim::detail {

namespace kernel = lockstep::detail::kernel;
using lockstep::detail::Event;
using lockstep::detail::EventKind;
using lockstep::detail::Where;

constexpr bool is_about_control_word(EventKind kind) {
  using enum EventKind;
  return kind == read_word || kind == reserve || kind == reserve_lost || kind == release_unused ||
         kind == retire || kind == retire_lost || kind == release_when_done ||
         kind == release_abruptly || kind == advance || kind == tidy_lost;
}

/// The events that stored schedules are tied to. Reads are left out, so that adding one to the code
/// moves none of these. Tokens hold the values and saved runs the names: add only to the end.
enum class Anchor : std::uint8_t {
  reserve,
  give_up,
  retire,
  leave,
  die,
  advance,
  set_limits,
  enqueue,
  hand_off,
  take,
  remove,
  begin,
  become_busy,
  finish,
  interrupt,
  // Of the user's own `sim` types.
  write,
  lock,
  unlock,
  notify,
};

inline constexpr std::array<std::string_view, 19> anchor_names{
    "reserve",   "give-up",  "retire", "leave",  "die",   "advance",     "set-limits",
    "enqueue",   "hand-off", "take",   "remove", "begin", "become-busy", "finish",
    "interrupt", "write",    "lock",   "unlock", "notify"};

inline void note(Anchor anchor, std::int64_t value = 0) {
  kernel::Scheduler::current().note_event(static_cast<std::uint32_t>(anchor),
                                          static_cast<std::uint64_t>(value));
}

/// Receives the events of the pools in one run on this thread, for as long as it exists.
class PoolEvents {
 public:
  /// `trace` may be null. `task_names` has the name of the task tagged n at n - 1.
  explicit PoolEvents(kernel::Trace* trace, std::vector<std::string> task_names = {});
  PoolEvents(PoolEvents&&) = delete;
  virtual ~PoolEvents();

  [[gnu::always_inline]] static void observe(const Event& event) {
    kernel::Scheduler& scheduler = kernel::Scheduler::current();
    if (!scheduler.is_quiet() && !scheduler.failed()) receive(scheduler, event);
  }

 private:
  static void receive(kernel::Scheduler& scheduler, const Event& event);
  virtual void on_event(kernel::ThreadId /*thread*/, const Event& /*event*/) {}
  void add_row(const Event& event);
  [[nodiscard]] std::string describe(const Event& event) const;

  static constinit thread_local PoolEvents* current;

  PoolEvents* const outer_;
  kernel::Trace* const trace_;
  const std::vector<std::string> tasks_;
  std::int64_t queued_ = 0;
};

}  // namespace lockstep::sim::detail
