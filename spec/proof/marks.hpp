// The half of each step's meaning that is about threads. meaning.hpp has the half about shared
// state.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "check/table/table.hpp"

namespace lockstep::proof {

/// What is true of one thread. No row can ask about these: they follow from the steps taken.
using Marks = std::uint64_t;

namespace mark {
using table::bit;

// Every theorem tracks these.
inline constexpr Marks starting = bit(0);  ///< Holds a slot whose worker has not begun.
inline constexpr Marks begun = bit(1);     ///< Holds a slot as a worker.
inline constexpr Marks slot = starting | begun;
// These three are of the thread's worker, or of the worker that the thread is starting.
inline constexpr Marks in_set = bit(2);
inline constexpr Marks born = bit(3);
inline constexpr Marks busy = bit(4);
inline constexpr Marks running = bit(5);  ///< Has run a task, and not yet taken `finish`.
inline constexpr Marks head = bit(6);     ///< Holds the task that was the queue's head.
inline constexpr Marks main_lock = bit(7);
inline constexpr Marks timers_lock = bit(8);
inline constexpr Marks tidying = bit(9);
inline constexpr Marks ran_hook = bit(10);
inline constexpr Marks saw_shutdown = bit(11);  ///< Or a later state.
inline constexpr Marks saw_stop = bit(12);
inline constexpr Marks added_first = bit(13);  ///< The timer that the thread added is the first.
inline constexpr Marks keeps_time = bit(14);
// These three say that the thread is in a wait, and that nobody has woken it.
inline constexpr Marks awaits_end = bit(15);
inline constexpr Marks awaits_deadline = bit(16);
inline constexpr Marks awaits_timers = bit(17);
inline constexpr Marks has_keep_alive = bit(18);  ///< Its wait for timers can time out.
inline constexpr Marks counted = bit(19);         ///< Among the waiting workers.
inline constexpr Marks owes_wake = bit(20);       ///< Has slept as a blocked caller, and is awake.
inline constexpr Marks basic = bit(21) - 1;

// A theorem tracks only those of the rest that it needs. A step may then have either answer where
// an untracked mark would decide.
inline constexpr Marks interrupted = bit(21);
inline constexpr Marks listed = bit(22);    ///< The main lock's holder has yet to try this worker.
inline constexpr Marks prepared = bit(23);  ///< No wake-up has come since `prepare to wait`.
inline constexpr Marks released = bit(24);
inline constexpr Marks early_alarm = bit(25);  ///< The first timer that the thread read is early.

// The thread has queued a task, or several of a batch, or has released a slot. Since then it has
// not seen a slot, STOP or an empty queue.
inline constexpr Marks offering = bit(26);
inline constexpr Marks offering_batch = bit(27);
inline constexpr Marks owing = bit(28);
inline constexpr Marks answers = offering | offering_batch | owing;
/// Since its last reading of the word, which was not RUNNING, the thread has seen an empty queue.
inline constexpr Marks saw_empty = bit(29);

// One task is *watched*. Any task may be that one, so what is proved of it holds for all.
inline constexpr Marks holds_watched = bit(30);
inline constexpr Marks head_is_watched = bit(31);
inline constexpr Marks ran_watched = bit(32);
inline constexpr Marks own_is_watched = bit(33);     ///< The thread's call and ticket are about it.
inline constexpr Marks batch_has_watched = bit(34);  ///< And the watched task has had no turn.
inline constexpr Marks watched_is_ahead = bit(35);   ///< In the queue, of the thread's own task.
inline constexpr Marks every_run_ticket = bit(36);
inline constexpr Marks watched_task = bit(37) - bit(30);

// Likewise one call of `shutdown_now` is watched.
inline constexpr Marks watched_stopper = bit(37);
inline constexpr Marks copied = bit(38);  ///< The watched stopper has yet to try this worker.
inline constexpr Marks tried_all = bit(39);
inline constexpr Marks watched_stop = watched_stopper | copied | tried_all;

inline constexpr Marks all = bit(40) - 1;
}  // namespace mark

/// A step of the table, with its answer and with whatever else can come out in two ways.
struct Action {
  table::Op op = table::Op::none;  ///< `call` is a new call, with the answer `ok` if it has a task.
  table::Answer answer = table::Answer::done;
  bool is_watched = false;  ///< The step finds, makes or names the watched task or stopper.
  /// For `add timer`: the timer is the first. For `read first timer`: that timer is early. For
  /// `wake timekeeper`: there is one. For `wake up`: nobody woke the thread. For a batch's turn: no
  /// earlier task is left. For `join set`: the worker rejoins with its flag set.
  bool variant = false;
  auto operator<=>(const Action&) const = default;
};

/// The one other thread that a step acts on.
enum class Target : std::uint8_t {
  none,
  waiting,
  waiting_for_watched,
  listed_idle,
  listed_busy,
  listed_born,
  begun,
  copied_begun,
  copied_born,
  not_busy,
};
inline constexpr std::size_t target_kinds = 10;

/// What a step does to every thread at once.
enum class Broadcast : std::uint8_t {
  none,
  list,
  copy,
  end_preparations,
  release,
  wake_awaiting,
  wake_timekeeper,
  wake_idle,
  replace_timekeeper,
};
inline constexpr std::size_t broadcast_kinds = 9;

struct Reach {
  Target target = Target::none;
  Broadcast broadcast = Broadcast::none;
  Marks absent = 0;  ///< No thread may have this mark.
};

/// Whether the thread's own marks and task allow the action.
bool may_take(const Action& action, Marks marks, bool has_task, Marks tracked);
Marks marks_after(const Action& action, Marks marks);
/// Call also, after a step that reads the word and does not change it.
Marks marks_after_reading(Marks marks, bool past_running, bool past_shutdown, bool some_slot);

Reach reach_of(const Action& action, Marks marks);
/// Nothing if a thread with these marks cannot be the target. A waiting one gains the task.
std::optional<Marks> marks_as_target(Target target, Marks marks, bool waits_for_task,
                                     Marks tracked);
Marks marks_after(Broadcast broadcast, Marks marks);

/// A thread that a step starts.
struct Child {
  std::string_view function;
  bool has_task;
  Marks marks;
};
std::optional<Child> child_of(const Action& action, Marks marks);

}  // namespace lockstep::proof
