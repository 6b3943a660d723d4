// The events that the executor's building blocks report. The native platform ignores them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>

namespace lockstep::detail {

using Where = std::source_location;

/// The ways into the algorithm.
enum class PoolCall : std::uint8_t {
  execute,
  wait_for_room,
  beyond_capacity,
  batch,
  schedule,
  shutdown,
  shutdown_now,
  await_termination,
  wake_for_stop,
  take_back,
  take_oldest,
  prestart,
  set_core,
  set_max,
  set_sizes,
  set_keep_alive,
  allow_core_timeout,
  worker,
  worker_with_task,
  add_worker_for_timers,
  // These two are part of the call that they are made in.
  retry,   // One try of `wait_for_room`.
  repeat,  // A worker queues the next run of a periodic task.
  other,   // A call that has no line in the table, but may run the user's code or make other calls.
};

/// Their order means nothing. Each group says which fields of `Event` it sets.
enum class EventKind : std::uint8_t {
  // The control word, with `word`.
  read_word,
  reserve,
  reserve_lost,
  release_unused,
  retire,
  retire_lost,
  release_when_done,
  release_abruptly,
  advance,
  already_advanced,
  tidy_lost,
  // The limits, with those of `core`, `max` and `minimum` that were read or set.
  read_core,
  read_max,
  read_limits,
  set_limits,
  change_core,
  change_max,
  worker_wanted,
  // The queue, with `task` if there is one.
  enqueue,
  queue_full,
  hand_off,
  take,
  remove,
  remove_missed,
  found_empty,
  found_not_empty,
  wait,
  timed_out,
  interrupted,
  pass_on,
  free_block,
  // A worker, with `worker`.
  begin,
  begin_with_task,
  lock,
  finish,
  interrupt,
  interrupt_idle,
  skip_unborn,
  skip_busy,
  clear_interrupt,
  // Calls, the main lock and the set of workers.
  call_begins,
  call_ends,
  lock_main,
  unlock_main,
  join_set,
  leave_set,
  was_not_in_set,
  start_thread,
  start_with_task,
  all_are_busy,
  not_all_are_busy,
  // Blocked callers.
  wake_blocked,
  prepare_to_wait,
  woken_before_sleep,
  fall_asleep,
  wake_up,
  sleep_timed_out,
  pass_wake_up_on,
  count_as_waiting,
  check_waiting_workers,
  // Timers.
  found_no_timer,
  found_later_timer,
  found_due_timer,
  keep_time,
  wake_timekeeper,
  wake_after_removal,
};

struct Event {
  EventKind kind;
  Where where{};
  std::uint32_t word = 0;  ///< Packed, as it was read or written.
  std::uint32_t task = 0;  ///< Its tag.
  std::int64_t due = 0;    ///< Of a task that a scheduled pool queues.
  std::uint64_t worker = 0;
  std::size_t core = 0, max = 0, minimum = 0;
  bool rose = false;  ///< Of `change_core` and `change_max`.
  PoolCall call{};    ///< Of `call_begins`.
};

}  // namespace lockstep::detail
