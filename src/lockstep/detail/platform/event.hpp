// What the executor's building blocks tell the platform. The native platform ignores it all.
#pragma once

#include <cstdint>
#include <source_location>

namespace lockstep::detail {

using Where = std::source_location;

/// The ways into the algorithm.
enum class Entry : std::uint8_t {
  execute,
  shutdown,
  shutdown_now,
  take_back,
  take_oldest,
  prestart,
  setter,
  worker,
  worker_with_task,
  timer,
  batch,
  notification,  // A stop callback or a future's listener, which may run inside any other call.
  beyond_capacity,
};

enum class EventKind : std::uint8_t {
  // The control word. `value` is the word that was read or written.
  read_word,
  reserve,
  reserve_lost,  // `other` is the word that the caller expected
  give_up,
  retire,
  retire_lost,
  leave,
  die,
  advance,
  tidy_lost,
  // The limits.
  read_bound,   // `value` is the size: core if `other` is 0, and otherwise the maximum
  read_limits,  // `value` is the minimum, `other` the maximum
  set_limits,   // `value` is the core size, `other` the maximum
  // The queue. `value` is the task's tag, where there is a task.
  enqueue,  // `other` is its deadline, in a scheduled pool
  queue_full,
  hand_off,
  take,
  remove,
  remove_missed,
  read_empty,  // `value` is 1 if it was
  wait,
  timed_out,
  interrupted,
  pass_on,
  free_block,
  // A worker. `other` is its number.
  begin,  // `value` is the first task's tag, or -1
  lock,
  finish,
  interrupt,
  interrupt_idle,
  skip_unborn,
  skip_busy,
  clear_interrupt,
  // The rest change nothing in the model. They tell the checker which line a thread is at.
  call_begins,  // `value` is an `Entry`
  call_ends,
  already_advanced,  // `value` is a word with the state that was asked for
  lock_main,
  unlock_main,
  join_set,
  leave_set,     // `value` is 1 if the worker was in the set
  start_thread,  // `value` is 1 if it has a first task
};

struct Event {
  EventKind kind;
  Where where;
  std::int64_t value = 0;
  std::int64_t other = 0;
};

}  // namespace lockstep::detail
