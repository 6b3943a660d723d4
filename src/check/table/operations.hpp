// The operations that a line of the table may take, and their answers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace lockstep::table {

/// A set of values, flags or comparisons, by their numbers.
using Bits = std::uint64_t;
constexpr Bits bit(std::size_t number) { return Bits{1} << number; }

/// What a thread keeps of its reads.
enum Value : std::uint8_t { state, count, core, max, minimum, new_core, new_max };
inline constexpr std::array<std::string_view, 7> value_names{"state",   "count",    "core",   "max",
                                                             "minimum", "new_core", "new_max"};
inline constexpr Bits word = bit(state) | bit(count);

inline constexpr std::array<std::string_view, 5> state_names{"RUNNING", "SHUTDOWN", "STOP",
                                                             "TIDYING", "TERMINATED"};

enum class Answer : std::uint8_t {
  done,
  won,
  lost,
  moved,
  already,
  queued,
  handed,
  full,
  empty,
  not_empty,
  found,
  missed,
  interrupted,
  timed_out,
  busy,
  not_begun,
  none_left,
  was_set,
  was_clear,
  ok,
  failed,
  yes,
  no,
  raised,
  not_raised,
  turned_on,
  not_turned_on,
  asleep,
  changed,
  woken,
  due,
  not_due,
};

inline constexpr std::array<std::string_view, 32> answer_names{
    "done",        "won",       "lost",          "moved",     "already",   "queued",
    "handed",      "full",      "empty",         "not empty", "found",     "missed",
    "interrupted", "timed out", "busy",          "not begun", "none left", "was set",
    "was clear",   "ok",        "failed",        "yes",       "no",        "raised",
    "not raised",  "turned on", "not turned on", "asleep",    "changed",   "woken",
    "due",         "not due"};

constexpr std::string_view name(Answer answer) {
  return answer_names[static_cast<std::size_t>(answer)];
}

/// The functions below depend on this order.
enum class Op : std::uint8_t {
  none,
  call,
  read_word,
  reserve,
  retire,
  tidy,
  release_unused,
  release_when_done,
  release_abruptly,
  add_one,
  shut_down,
  stop,
  terminate,
  read_core,
  read_max,
  read_sizes,
  check_settings,
  change_core,
  change_max,
  change_core_timeout,
  offer,
  offer_beyond,
  hand_off,
  offer_next,
  turn_to_last,
  turn_to_first,
  first_run_ticket,
  every_run_ticket,
  read_queue,
  remove_task,
  remove_head,
  take,
  take_timed,
  lock_main,
  unlock_main,
  await_end,
  end_awaiting,
  wake_awaiting,
  join_set,
  leave_set,
  list_workers,
  copy_workers,
  are_all_busy,
  interrupt_idle,
  interrupt_begun,
  start_thread,
  start_with_task,
  call_for_timers,
  call_beyond,
  begin,
  lock_self,
  finish,
  set_interrupt,
  clear_interrupt,
  wake_blocked,
  prepare,
  fall_asleep,
  wake_up,
  pass_on,
  count_as_waiting,
  stop_waiting,
  release_waiting,
  is_released,
  lock_timers,
  unlock_timers,
  add_timer,
  is_first_timer,
  read_first_timer,
  take_first_timer,
  remove_repeated,
  may_keep_time,
  needs_waking,
  wake_timekeeper,
  keep_time,
  sleep_untimed,
  sleep_timed,
  end_sleep,
  make_worker,
  allocate,
  start_threw,
  on_start_throws,
  task_threw,
  task_ended_thread,
  deadline_came,
  keep_alive_fell,
  keep_alive_ran_out,
  worker_wanted,
  next_run_wanted,
  task_repeats,
  run_task,
  reject_task,
  fail_task,
  hand_back_task,
  fail_head,
  hand_back_head,
  run_after_execute,
  run_terminated_hook,
};

struct OpInfo {
  std::string_view name;
  /// Whether a search must let other threads move just before the operation. Any other operation
  /// lets go of something, or uses only the thread's own data or what the thread's lock protects.
  bool can_race = false;
  std::array<Answer, 4> answer_list{};
  Bits gives = 0;  ///< The values that it reads.
  Bits needs = 0;

  [[nodiscard]] constexpr std::span<const Answer> answers() const {
    std::size_t size = 1;
    while (size < answer_list.size() && answer_list[size] != Answer::done) ++size;
    return {answer_list.data(), size};
  }
};

inline constexpr auto operations = [] {
  using enum Answer;
  return std::array<OpInfo, 97>{{
      {""},
      {"call"},
      {"read word", true, {}, word},
      {"swap to count + 1", true, {won, lost}, word, word},
      {"swap to count - 1", true, {won, lost}, word, word},
      {"swap to TIDYING", true, {won, lost}, word, word},
      {"release unused slot", true},
      {"release slot when done", true},
      {"release slot abruptly", true},
      {"add 1 to count", true},
      {"advance to SHUTDOWN", true, {moved, already}},
      {"advance to STOP", true, {moved, already}},
      {"advance to TERMINATED", true, {moved, already}},
      {"read core", true, {}, bit(core)},
      {"read max", true, {}, bit(max)},
      {"read sizes", true, {}, bit(max) | bit(minimum)},
      {"check settings", true, {ok, failed}},
      {"change core", false, {raised, not_raised}, bit(new_core)},
      {"change max", false, {raised, not_raised}, bit(new_max)},
      {"change core timeout", false, {turned_on, not_turned_on}},
      {"offer", true, {queued, handed, full}},
      {"offer beyond capacity", true, {queued}},
      {"hand off", true, {handed, missed}},
      {"offer next of batch", true, {queued, none_left}},
      {"turn to last of batch", false, {found, none_left}},
      {"turn to first of batch", false, {found, none_left}},
      {"keep ticket of first run"},
      {"keep ticket of every run"},
      {"read queue", true, {empty, not_empty}},
      {"remove task", true, {found, missed}},
      {"remove head", true, {found, empty}},
      {"take", true, {found, handed, interrupted}},
      {"take or time out", true, {found, handed, interrupted, timed_out}},
      {"lock main", true},
      {"unlock main"},
      {"unlock main and sleep"},
      {"wake up and lock main", true},
      {"wake awaiting threads"},
      {"join set"},
      {"leave set"},
      {"list workers"},
      {"copy workers"},
      {"are all workers busy", true, {no, yes}},
      {"interrupt next if idle", true, {interrupted, busy, not_begun, none_left}},
      {"interrupt next if begun", true, {interrupted, not_begun, none_left}},
      {"start thread", false, {ok, failed}},
      {"start thread with task", false, {ok, failed}},
      {"call add_worker_for_timers"},
      {"call queue_beyond_capacity"},
      {"begin", true},
      {"lock self", true},
      {"finish"},
      {"set own interrupt", true},
      {"clear own interrupt", true, {was_set, was_clear}},
      {"wake a blocked caller", true},
      {"prepare to wait", true},
      {"fall asleep", true, {asleep, changed}},
      {"wake up", true, {woken, timed_out}},
      {"pass wake-up on", true},
      {"count self as waiting", true, {yes, no}},
      {"stop waiting", true},
      {"release waiting workers if none is free", true, {no, yes}},
      {"is it released", true, {yes, no}},
      {"lock timers", true},
      {"unlock timers"},
      {"add timer"},
      {"is it the first timer", false, {yes, no}},
      {"read first timer", false, {due, not_due, empty}},
      {"take first timer", false, {found}},
      {"remove repeated timer", true, {found, none_left}},
      {"may it keep time", false, {yes, no}},
      {"does the timekeeper need waking", false, {yes, no}},
      {"wake timekeeper"},
      {"keep time"},
      {"sleep until woken"},
      {"sleep until woken or timed out"},
      {"wake up and lock timers", true},
      {"make worker", false, {ok, failed}},
      {"allocate", false, {ok, failed}},
      // The follower tries answers in order, and would take this throw for a later failed offer.
      {"did the start throw", false, {yes, no}},
      {"does on_start throw", false, {no, yes}},
      {"did the task throw", false, {no, yes}},
      {"did the task end the thread", false, {no, yes}},
      {"has the deadline come", false, {yes, no}},
      {"did the keep-alive fall", false, {no, yes}},
      {"has the keep-alive run out", false, {no, yes}},
      {"is another worker wanted", false, {no, yes}},
      {"is the next run still wanted", false, {yes, no}},
      {"does the task repeat", false, {no, yes}},
      {"run task", true},
      {"reject task"},
      {"fail task"},
      {"hand back task"},
      {"fail head"},
      {"hand back head"},
      {"run after_execute"},
      {"run terminated hook"},
  }};
}();

constexpr const OpInfo& info(Op op) { return operations[static_cast<std::size_t>(op)]; }

constexpr bool is_take(Op op) { return op == Op::take || op == Op::take_timed; }
constexpr bool is_start(Op op) { return op == Op::start_thread || op == Op::start_with_task; }

/// Whether the operation takes a task out of the queue.
constexpr bool dequeues(Op op, Answer answer) {
  return answer == Answer::found && op != Op::turn_to_last && op != Op::turn_to_first;
}

constexpr bool gives_fate(Op op) { return op >= Op::run_task && op <= Op::hand_back_task; }

constexpr bool uses_nothing_shared(Op op) { return op >= Op::make_worker; }

/// Whether the thread holds a task after this operation.
constexpr bool holds_task_after(Op op, Answer answer, bool before) {
  if (is_take(op) || op == Op::take_first_timer || op == Op::remove_task)
    return before || answer == Answer::found || answer == Answer::handed;
  if (op == Op::task_repeats) return before || answer == Answer::yes;
  const bool passed_on = answer == Answer::queued || answer == Answer::handed ||
                         op == Op::add_timer || op == Op::call_beyond ||
                         (op == Op::start_with_task && answer == Answer::ok);
  return before && !passed_on && !gives_fate(op);
}

}  // namespace lockstep::table
