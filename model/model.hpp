// The model: guarded transitions over a few counters. It does not say which thread moves or what
// it will do next, only what any step of a correct pool may do.
//
// `Int` is `std::int64_t` when the model runs beside the executor, and a Z3 term when it is proved.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace lockstep::model {

// Plain numbers, so that they mix with either kind of `Int`.
inline constexpr int running = 0;
inline constexpr int shutdown = 1;
inline constexpr int stop = 2;
inline constexpr int tidying = 3;
inline constexpr int terminated = 4;

template <class Int>
struct State {
  Int run_state, count, queued;  // What the executor itself holds, compared after every step.
  Int capacity, ceiling;         // Of the queue, and the highest maximum size there has been.
  Int starting, idle, busy;      // Who holds the slots.
  Int offering, owing;           // Threads that answer for the queue: see `settle`.
  Int submitted;                 // Tasks in all, and where those not queued or running are:
  Int held, completed, dropped;  // in a caller's hands; run by a worker; rejected or taken back.
  Int overflowed;                // Tasks that were ever queued with no regard to the capacity.

  template <class Self>
  static auto fields(Self& s) {
    return std::array{&s.run_state, &s.count, &s.queued,    &s.capacity, &s.ceiling,
                      &s.starting,  &s.idle,  &s.busy,      &s.offering, &s.owing,
                      &s.submitted, &s.held,  &s.completed, &s.dropped,  &s.overflowed};
  }
};

inline constexpr std::array<std::string_view, 15> field_names{
    "run_state", "count", "queued",    "capacity", "ceiling",   "starting", "idle",      "busy",
    "offering",  "owing", "submitted", "held",     "completed", "dropped",  "overflowed"};

enum class Transition : std::uint8_t {
  call,
  drop,
  reserve,
  start,
  start_with_task,
  give_up,
  enqueue,
  hand_off,
  take,
  finish,
  retire,
  leave,
  die,
  withdraw,
  remove,
  settle_offer,
  settle,
  shut_down,
  stop,
  tidy,
  terminate,
  raise_max,
  overflow,
};

inline constexpr std::array<std::string_view, 23> transition_names{
    "call",    "drop",     "reserve",   "start",        "start-with-task", "give-up",
    "enqueue", "hand-off", "take",      "finish",       "retire",          "leave",
    "die",     "withdraw", "remove",    "settle-offer", "settle",          "shut-down",
    "stop",    "tidy",     "terminate", "raise-max",    "overflow"};

constexpr std::string_view name(Transition transition) {
  return transition_names[static_cast<std::size_t>(transition)];
}

/// Whether the queue needs nothing from a thread that looks now.
template <class Int>
auto queue_is_safe(const State<Int>& s) {
  return s.count > 0 || s.queued == 0 || s.run_state >= stop;
}

/// Applies `transition` to `s`, passing each of its guards to `when` first.
///
/// `seen` is a value that the thread read earlier and acts on now: the limit for `reserve`, the
/// floor for `retire`, the queue's length for `tidy`, the new size for `raise_max`.
///
/// A thread that queues a task (`offering`) or gives up a slot (`owing`) answers for the queue
/// until it has seen that the queue is safe, or has taken its own task back.
template <class Int, class When>
void apply(Transition transition, State<Int>& s, const Int& seen, When&& when) {
  const auto up = [](Int& n) { n = n + 1; };
  const auto down = [](Int& n) { n = n - 1; };
  const auto move = [&](Int& from, Int& to) { when(from > 0), down(from), up(to); };
  const auto release = [&](Int& holder) { move(holder, s.owing), down(s.count); };
  const auto enter = [&](int run_state) { s.run_state = s.run_state * 0 + run_state; };

  // clang-format off
  using enum Transition;
  switch (transition) {
    case call:            up(s.submitted); up(s.held); break;
    case drop:            move(s.held, s.dropped); break;
    case reserve:         when(s.run_state <= shutdown); when(s.count < seen);
                          when(seen <= s.ceiling); up(s.count); up(s.starting); break;
    case start:           move(s.starting, s.idle); break;
    case start_with_task: when(s.held > 0); down(s.held); move(s.starting, s.busy); break;
    case give_up:         release(s.starting); break;
    case enqueue:         when(s.queued < s.capacity); move(s.held, s.queued); up(s.offering); break;
    case overflow:        up(s.overflowed); move(s.held, s.queued); up(s.offering); break;
    case hand_off:        when(s.held > 0); down(s.held); move(s.idle, s.busy); break;
    case take:            when(s.queued > 0); down(s.queued); move(s.idle, s.busy); break;
    case finish:          move(s.busy, s.idle); up(s.completed); break;
    case retire:          when(s.count > seen); release(s.idle); break;
    case leave:           when(s.run_state >= shutdown); release(s.idle); break;
    case die:             release(s.idle); break;
    case withdraw:        when(s.offering > 0); down(s.offering); move(s.queued, s.held); break;
    case remove:          move(s.queued, s.held); break;
    case settle_offer:    when(queue_is_safe(s)); when(s.offering > 0); down(s.offering); break;
    case settle:          when(queue_is_safe(s)); when(s.owing > 0); down(s.owing); break;
    case shut_down:       when(s.run_state == running); enter(shutdown); break;
    case stop:            when(s.run_state <= shutdown); enter(model::stop); break;
    case tidy:            when(s.run_state == model::stop || (s.run_state == shutdown && seen == 0));
                          when(s.count == 0); enter(tidying); break;
    case terminate:       when(s.run_state == tidying); enter(terminated); break;
    case raise_max:       when(seen > s.ceiling); s.ceiling = seen; break;
  }
  // clang-format on
}

/// A new pool. `zero` only says what kind of integer to use.
template <class Int>
State<Int> initial(const Int& zero, const Int& capacity, const Int& max) {
  const Int& z = zero;
  return {z + running, z, z, capacity, max, z, z, z, z, z, z, z, z, z, z};
}

}  // namespace lockstep::model
