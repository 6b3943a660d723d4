// The steps that a line of spec/algorithm.md may take, and their answers.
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
enum Value : std::uint8_t { state, count, core, max, minimum };
inline constexpr std::array<std::string_view, 5> value_names{"state", "count", "core", "max",
                                                             "minimum"};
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
};

inline constexpr std::array<std::string_view, 23> answer_names{
    "done",        "won",       "lost",   "moved",     "already",   "queued",
    "handed",      "full",      "empty",  "not empty", "found",     "missed",
    "interrupted", "timed out", "busy",   "not begun", "none left", "was set",
    "was clear",   "ok",        "failed", "yes",       "no"};

constexpr std::string_view name(Answer answer) {
  return answer_names[static_cast<std::size_t>(answer)];
}

enum class Op : std::uint8_t {
  none,
  call,
  read_word,
  reserve,
  retire,
  tidy,
  give_up,
  leave,
  die,
  add_one,
  shut_down,
  stop,
  terminate,
  read_core,
  read_max,
  read_sizes,
  offer,
  read_queue,
  remove_task,
  remove_head,
  take,
  take_timed,
  lock_main,
  unlock_main,
  join_set,
  leave_set,
  list_workers,
  interrupt_idle,
  interrupt_begun,
  start_thread,
  start_with_task,
  begin,
  lock_self,
  finish,
  set_interrupt,
  clear_interrupt,
  make_worker,
  allocate,
  start_threw,
  on_start_throws,
  task_threw,
  task_ended_thread,
  run_task,
  reject_task,
  fail_task,
  hand_back_task,
  fail_head,
  hand_back_head,
  run_hook,
};

struct OpInfo {
  std::string_view name;
  /// Whether a search must let other threads move just before it. Any other step might as well
  /// follow the one before at once: it lets go of something, or uses only constants, the thread's
  /// own data or what its lock protects.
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
  return std::array<OpInfo, 49>{{
      {""},
      {"call"},
      {"read word", true, {}, word},
      {"swap to count + 1", true, {won, lost}, word, word},
      {"swap to count - 1", true, {won, lost}, word, word},
      {"swap to TIDYING", true, {won, lost}, word, word},
      {"give up", true},
      {"leave", true},
      {"die", true},
      {"add 1 to count", true},
      {"advance to SHUTDOWN", true, {moved, already}},
      {"advance to STOP", true, {moved, already}},
      {"advance to TERMINATED", true, {moved, already}},
      {"read core", false, {}, bit(core)},
      {"read max", false, {}, bit(max)},
      {"read sizes", false, {}, bit(max) | bit(minimum)},
      {"offer", true, {queued, handed, full}},
      {"read queue", true, {empty, not_empty}},
      {"remove task", true, {found, missed}},
      {"remove head", true, {found, empty}},
      {"take", true, {found, handed, interrupted}},
      {"take or time out", true, {found, handed, interrupted, timed_out}},
      {"lock main", true},
      {"unlock main"},
      {"join set"},
      {"leave set"},
      {"list workers"},
      {"interrupt next if idle", true, {interrupted, busy, not_begun, none_left}},
      {"interrupt next if begun", true, {interrupted, not_begun, none_left}},
      {"start thread", false, {ok, failed}},
      {"start thread with task", false, {ok, failed}},
      {"begin", true},
      {"lock self", true},
      {"finish"},
      {"set own interrupt", true},
      {"clear own interrupt", true, {was_set, was_clear}},
      {"make worker", false, {ok, failed}},
      {"allocate", false, {ok, failed}},
      {"did the start throw", false, {no, yes}},
      {"does on_start throw", false, {no, yes}},
      {"did the task throw", false, {no, yes}},
      {"did the task end the thread", false, {no, yes}},
      {"run task", true},
      {"reject task"},
      {"fail task"},
      {"hand back task"},
      {"fail head"},
      {"hand back head"},
      {"run terminated hook"},
  }};
}();

constexpr const OpInfo& info(Op op) { return operations[static_cast<std::size_t>(op)]; }

constexpr bool is_take(Op op) { return op == Op::take || op == Op::take_timed; }
constexpr bool is_start(Op op) { return op == Op::start_thread || op == Op::start_with_task; }

constexpr bool gives_fate(Op op) {
  return op == Op::run_task || op == Op::reject_task || op == Op::fail_task ||
         op == Op::hand_back_task;
}

/// Whether the user's code or the allocator decides the answer.
constexpr bool is_free_choice(Op op) {
  return op == Op::make_worker || op == Op::allocate || op == Op::start_threw ||
         op == Op::on_start_throws || op == Op::task_threw || op == Op::task_ended_thread;
}

constexpr bool uses_nothing_shared(Op op) {
  return gives_fate(op) || is_free_choice(op) || op == Op::fail_head || op == Op::hand_back_head ||
         op == Op::run_hook;
}

/// Whether the thread holds a task after this step.
constexpr bool holds_task_after(Op op, Answer answer, bool before) {
  if (is_take(op) || op == Op::remove_task) {
    return before || answer == Answer::found || answer == Answer::handed;
  }
  const bool passed_on = (op == Op::offer && answer != Answer::full) ||
                         (op == Op::start_with_task && answer == Answer::ok);
  return before && !passed_on && !gives_fate(op);
}

}  // namespace lockstep::table
