// The table's side of a path: where the thread is, and the operations that the C++ has taken.
#pragma once

#include <source_location>
#include <string_view>
#include <vector>

#include "spec/proof/code/count.hpp"
#include "spec/proof/code/search.hpp"
#include "spec/proof/marks.hpp"

namespace lockstep::proof::code {

using table::Answer;
using table::Op;
using Where = std::source_location;

/// One call into the table.
struct Call {
  table::Cursor cursor;
  Marks slot = 0;
  int state = 0;  ///< As it was last read.
};

/// All that a path knows. It is part of each state of the search.
struct Path {
  table::Bits kind = 0;
  Call call;
  Readings readings;
  int least_state = 0;
  std::size_t watched_function = 0;  ///< Its result is kept. One more than its first line, or 0.
  std::size_t result = 0;

  // What the building blocks have told the C++. Operations that use nothing shared, and that the
  // C++ therefore makes no call for, are answered from these.
  bool start_threw = false;
  bool is_prestart = false;
  bool task_threw = false;
  bool thread_was_ended = false;
  bool time_is_up = false;
  /// The C++ owes a call before the table may take one of those operations with the answer `no`.
  bool must_run_on_start = false, must_count_as_waiting = false;
  bool may_end_in_error_handler = false;
  bool has_stopped_subtasks = false;
  std::uint64_t ticket = 0;  ///< The one that names the thread's task.
  std::uint64_t batch_left = 0;
  std::uint64_t rejected = 0;

  // What the table has no operation for, and a user sees all the same.
  std::size_t counted = 0;  ///< Tasks in this thread's hands that `wait_idle` would wait for.
  std::size_t counted_rejections = 0;
  std::size_t lists_woken = 0;
  bool owes_report = false;  ///< To the error handler, before the next operation.
  bool owes_on_exit = false;
  bool has_waited_for_room = false;
  bool has_read_turns = false, has_room_beside_turns = false;
  std::int64_t next_run_due = 0;
};

/// What is written down beside the search. It decides nothing.
struct Notes {
  struct Taken {
    Op op;
    Answer answer;
    Where where;
    int state;
    std::size_t row;  ///< The first that was followed.
  };
  std::vector<char> rows_taken;
  /// Filled only if it has room, so that the thread never allocates for it.
  std::vector<Taken> taken;
  Op wanted = Op::none;  ///< If the table did not have it next.
  Where wanted_at;
};

extern Path* path;
extern Notes* notes;

inline void require(bool holds, const char* otherwise) {
  if (!holds) refuse(otherwise);
}

/// `none` once the call has returned.
Op next_operation();
/// Whether the thread is in `function`, or in one that it calls directly.
bool is_just_inside(std::string_view function);
bool has_flag(std::string_view flag);

/// Refuses unless the table has `op` next.
void reach(Op op, Where where);
/// Follows the rows for this answer to the operation that has been reached.
void give(Answer answer, Where where);
/// Both, with every answer that `op` has.
Answer take(Op op, Where where);
void take(Op op, Answer answer, Where where);

/// Goes through a function of the table on every path, in place of code that is not compiled here.
std::string_view take_any_path_of(std::string_view function, Where where);

void watch_result_of(std::string_view function);
std::string_view watched_result();

/// Begins a call, and returns the one that it interrupts.
Call begin_call(std::string_view function, bool has_task);
/// Refuses unless the table's call has returned too.
void end_call(const Call& outer);

}  // namespace lockstep::proof::code
