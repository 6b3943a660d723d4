#include "spec/proof/code/walk.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "lockstep/detail/queue/delay_queue.hpp"

namespace lockstep::proof::code {
namespace {

const table::Table& algorithm() { return table::Table::shipped(); }

const table::Line& line() { return algorithm().line_at(path->call.cursor.node); }

/// The answer to an operation that the C++ makes no call for.
std::optional<Answer> unasked_answer(Op op) {
  const auto yes_if = [](bool holds) { return holds ? Answer::yes : Answer::no; };
  const auto no_if = [](bool may) { return may ? std::optional(Answer::no) : std::nullopt; };
  switch (op) {
    case Op::start_threw: return yes_if(std::exchange(path->start_threw, false));
    case Op::task_ended_thread: return yes_if(path->thread_was_ended);
    case Op::deadline_came: return yes_if(std::exchange(path->time_is_up, false));
    case Op::on_start_throws: return no_if(!path->must_run_on_start);
    case Op::worker_wanted:
      return no_if(std::exchange(readings().left, Left::unread) == Left::none);
    case Op::count_as_waiting: return no_if(!path->must_count_as_waiting);
    case Op::reject_task: return ++path->rejected, Answer::done;
    case Op::first_run_ticket: return path->ticket += detail::first_run_only, Answer::done;
    case Op::every_run_ticket:
    case Op::hand_back_task: return Answer::done;
    // Elsewhere the C++ returns the task or destroys it.
    case Op::hand_back_head:
      return line().function != "shutdown_now" ? std::optional(Answer::done) : std::nullopt;
    // The tickets of a batch count from 1.
    case Op::turn_to_last:
      if (path->batch_left == 0) return Answer::none_left;
      return path->ticket = path->batch_left--, Answer::found;
    default: return std::nullopt;
  }
}

/// What the table will not use again is forgotten, so that more paths meet. If the C++ does use it,
/// both outcomes are followed.
void forget_what_is_dead() {
  table::Cursor& cursor = path->call.cursor;
  const table::Bits live = cursor.node == table::returned ? 0 : algorithm().node(cursor.node).live;
  cursor.flags &= live | table::task | path->kind;
  for (std::size_t value = table::count; value <= table::minimum; ++value) {
    if ((live & table::bit(value)) == 0) readings().forget(static_cast<table::Value>(value));
  }
}

}  // namespace

Path* path = nullptr;
Notes* notes = nullptr;

Readings& readings() { return path->readings; }

Op next_operation() { return path->call.cursor.node == table::returned ? Op::none : line().op; }

bool is_just_inside(std::string_view function) {
  const table::NodeId caller = algorithm().node(path->call.cursor.node).caller;
  return line().function == function ||
         (caller != table::returned && algorithm().line_at(caller).function == function);
}

bool has_flag(std::string_view flag) {
  const auto& flags = algorithm().flags;
  const auto number = static_cast<std::size_t>(std::ranges::find(flags, flag) - flags.begin());
  return (path->call.cursor.flags & table::bit(table::first_flag + number)) != 0;
}

void reach(Op op, Where where) {
  require(!path->owes_report, "it goes on before it has reported an error");
  while (next_operation() != op) {
    const std::optional<Answer> answer = unasked_answer(next_operation());
    if (!answer) {
      notes->wanted = op;
      notes->wanted_at = where;
      refuse(op == Op::none ? "it returns too soon" : "it takes another operation");
    }
    give(*answer, {});
  }
  forget_what_is_dead();
}

void give(Answer answer, Where where) {
  Call& call = path->call;
  const Op op = next_operation();
  call.slot = marks_after({op, answer}, call.slot) & mark::slot;
  const auto holds = [&](std::size_t number) {
    const table::Comparison& comparison = algorithm().comparisons[number];
    return comparison.left == table::state ? comparison.compare(call.state, comparison.number)
                                           : readings().holds(comparison);
  };
  const auto took = [&](std::size_t number) {
    const table::Row& row = algorithm().rows[number];
    notes->rows_taken[number] = 1;
    if (row.line == algorithm().node(call.cursor.node).line &&
        algorithm().lines[row.line].op == op && notes->taken.size() < notes->taken.capacity())
      notes->taken.push_back({op, answer, where, call.state, number});
    if (row.then == table::Row::Then::give_result && path->watched_function != 0 &&
        algorithm().lines[row.line].function ==
            algorithm().lines[path->watched_function - 1].function)
      path->result = row.target + 1;
  };
  algorithm().advance(call.cursor, answer, holds, took);
}

Answer take(Op op, Where where) {
  reach(op, where);
  const auto answers = info(op).answers();
  const Answer answer = answers[choose(answers.size())];
  give(answer, where);
  return answer;
}

void take(Op op, Answer answer, Where where) {
  reach(op, where);
  give(answer, where);
}

void watch_result_of(std::string_view function) {
  const auto& lines = algorithm().lines;
  path->watched_function =
      std::size_t(std::ranges::find(lines, function, &table::Line::function) - lines.begin()) + 1;
  path->result = 0;
}

std::string_view watched_result() { return algorithm().results.at(path->result - 1); }

std::string_view take_any_path_of(std::string_view function, Where where) {
  const std::pair outer(path->watched_function, path->result);
  watch_result_of(function);
  const table::Line& first = algorithm().lines[path->watched_function - 1];
  reach(first.op, where);
  require(&line() == &first, "it uses the timers where the table does not");
  while (path->result == 0) take(next_operation(), where);
  const std::string_view result = watched_result();
  std::tie(path->watched_function, path->result) = outer;
  return result;
}

Call begin_call(std::string_view function, bool has_task) {
  if (has_task) path->rejected = 0;
  path->time_is_up = false;
  const table::Cursor cursor =
      algorithm().enter(function, path->kind | (has_task ? table::task : 0));
  return std::exchange(path->call, {cursor, function == "worker_thread" ? mark::starting : 0});
}

void end_call(const Call& outer) {
  reach(Op::none, {});
  path->call = outer;
}

}  // namespace lockstep::proof::code
