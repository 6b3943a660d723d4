#include "judge/table_step.hpp"

#include <utility>

#include "lockstep/detail/pool/control_word.hpp"

namespace lockstep::check {
namespace {

using detail::Event;
using detail::EventKind;
using table::Answer;
using table::Op;

/// How many steps in a row may make no event.
constexpr int longest_lookahead = 6;

/// What the event says of step `op`, if it is an event of that step.
std::optional<Answer> answer_in(const Event& event, Op op) {
  using enum EventKind;
  const auto if_is = [&](bool fits, Answer answer = Answer::done) {
    return fits ? std::optional(answer) : std::nullopt;
  };
  const auto advances = [&](Answer answer) {
    constexpr std::array ops{Op::none, Op::shut_down, Op::stop, Op::tidy, Op::terminate};
    const auto target = detail::Word::unpack(static_cast<std::uint32_t>(event.value)).state;
    return if_is(op == ops[static_cast<std::size_t>(target)],
                 op == Op::tidy ? Answer::won : answer);
  };
  switch (event.kind) {
    case read_word: return if_is(op == Op::read_word);
    case reserve: return if_is(op == Op::reserve, Answer::won);
    case reserve_lost: return if_is(op == Op::reserve, Answer::lost);
    case retire: return if_is(op == Op::retire, Answer::won);
    case retire_lost: return if_is(op == Op::retire, Answer::lost);
    case give_up: return if_is(op == Op::give_up);
    case leave: return if_is(op == Op::leave);
    case die: return if_is(op == Op::die);
    case advance: return advances(Answer::moved);
    case already_advanced: return advances(Answer::already);
    case tidy_lost: return if_is(op == Op::tidy, Answer::lost);
    case read_bound: return if_is(op == (event.other == 0 ? Op::read_core : Op::read_max));
    case read_limits: return if_is(op == Op::read_sizes);
    case enqueue: return if_is(op == Op::offer, Answer::queued);
    case queue_full: return if_is(op == Op::offer, Answer::full);
    case hand_off: return if_is(op == Op::offer, Answer::handed);
    case take: return if_is(is_take(op), Answer::found);
    case remove: return if_is(op == Op::remove_task || op == Op::remove_head, Answer::found);
    case remove_missed: return if_is(op == Op::remove_task, Answer::missed);
    case read_empty:
      if (event.value == 0) return if_is(op == Op::read_queue, Answer::not_empty);
      return if_is(op == Op::read_queue || op == Op::remove_head, Answer::empty);
    case timed_out: return if_is(op == Op::take_timed, Answer::timed_out);
    case interrupted: return if_is(is_take(op), Answer::interrupted);
    case begin: return if_is(op == Op::begin);
    case lock: return if_is(op == Op::lock_self);
    case finish: return if_is(op == Op::finish);
    case interrupt:
      return op == Op::set_interrupt ? Answer::done
                                     : if_is(op == Op::interrupt_begun, Answer::interrupted);
    case interrupt_idle: return if_is(op == Op::interrupt_idle, Answer::interrupted);
    case skip_unborn:
      return if_is(op == Op::interrupt_idle || op == Op::interrupt_begun, Answer::not_begun);
    case skip_busy: return if_is(op == Op::interrupt_idle, Answer::busy);
    case clear_interrupt: return if_is(op == Op::clear_interrupt, Answer::was_set);
    case lock_main: return if_is(op == Op::lock_main);
    case unlock_main: return if_is(op == Op::unlock_main);
    case join_set: return if_is(op == Op::join_set);
    case leave_set: return if_is(op == Op::leave_set);
    case start_thread:
      return if_is(op == (event.value != 0 ? Op::start_with_task : Op::start_thread), Answer::ok);
    default: return std::nullopt;
  }
}

/// Whether the step can give this answer and make no event. The next event then shows that it did.
bool is_unseen(Op op, Answer answer) {
  if (is_take(op)) return answer == Answer::handed;
  if (is_start(op)) return answer == Answer::failed;
  return answer == Answer::none_left || answer == Answer::was_clear || op == Op::list_workers ||
         table::uses_nothing_shared(op);
}

/// Something that the counters, `is_shutdown` or `await_termination` may do.
bool changes_nothing(EventKind kind) {
  using enum EventKind;
  return kind == read_word || kind == read_limits || kind == lock_main || kind == unlock_main;
}

/// The queue's own business, on the way to the answer of step `op`.
bool is_part_of(Op op, const Event& event) {
  using enum EventKind;
  if (event.kind == read_empty) return event.value != 0 ? is_take(op) : op == Op::remove_head;
  return event.kind == wait ? is_take(op) : event.kind == pass_on || event.kind == free_block;
}

struct Walk {
  bool follow(CallState& call, int lookahead);
  bool follow_unseen_step(CallState& call, int lookahead);
  void advance(CallState& call, Answer answer);

  const Event& event;
  const std::int32_t set_size;
  const table::Table& algorithm = table::Table::shipped();
  std::vector<std::uint16_t> rows{};
  bool used_set_size = false;
};

bool Walk::follow(CallState& call, int lookahead) {
  if (call.cursor.node == table::outside) return true;
  if (call.cursor.node == table::returned) {
    const bool was_in_call = lookahead < longest_lookahead;
    return event.kind == EventKind::call_ends || (!was_in_call && changes_nothing(event.kind));
  }
  const Op op = algorithm.line_at(call.cursor.node).op;
  const std::optional<Answer> answer = answer_in(event, op);
  if (!answer) {
    if (is_part_of(op, event) || (op == Op::run_task && changes_nothing(event.kind))) return true;
    return lookahead > 0 && follow_unseen_step(call, lookahead - 1);
  }

  if ((info(op).gives & table::word) != 0) {
    const auto word = detail::Word::unpack(static_cast<std::uint32_t>(event.value));
    call.values[table::state] = static_cast<std::int32_t>(word.state);
    call.values[table::count] = static_cast<std::int32_t>(word.count);
  } else if (op == Op::read_core || op == Op::read_max) {
    call.values[op == Op::read_core ? table::core : table::max] = std::int32_t(event.value);
  } else if (op == Op::read_sizes) {
    call.values[table::minimum] = static_cast<std::int32_t>(event.value);
    call.values[table::max] = static_cast<std::int32_t>(event.other);
  } else if (op == Op::interrupt_idle || op == Op::interrupt_begun) {
    --call.listed;
  }
  advance(call, *answer);
  return true;
}

bool Walk::follow_unseen_step(CallState& call, int lookahead) {
  const Op op = algorithm.line_at(call.cursor.node).op;
  const std::size_t rows_before = rows.size();
  for (const Answer answer : info(op).answers()) {
    if (!is_unseen(op, answer) || (answer == Answer::none_left && call.listed != 0)) continue;
    CallState tried = call;
    // The thread holds the main lock, so the set is as it was.
    if (op == Op::list_workers) tried.listed = set_size;
    used_set_size = used_set_size || op == Op::list_workers;
    advance(tried, answer);
    if (follow(tried, lookahead)) {
      call = tried;
      return true;
    }
    rows.resize(rows_before);
  }
  return false;
}

void Walk::advance(CallState& call, Answer answer) {
  algorithm.advance(
      call.cursor, answer,
      [&](std::size_t comparison) { return algorithm.comparisons[comparison].holds(call.values); },
      [this](std::size_t row) { rows.push_back(static_cast<std::uint16_t>(row)); });
}

}  // namespace

CallState begin_call(detail::Entry entry, bool grows_first) {
  const table::Bits settings = table::resized | (grows_first ? table::grows_first : 0);
  const auto at = [&](std::string_view function, table::Bits flags = 0) {
    return CallState{table::Table::shipped().enter(function, flags | settings)};
  };
  using enum detail::Entry;
  switch (entry) {
    case execute: return at("execute", table::task);
    case shutdown: return at("shutdown");
    case shutdown_now: return at("shutdown_now");
    case take_back: return at("take_back");
    case take_oldest: return at("take_oldest");
    case prestart: return at("prestart");
    case worker: return at("worker");
    case worker_with_task: return at("worker", table::task);
    default: return {{table::outside}};
  }
}

std::optional<TableStep> table_step(CallState call, const Event& event, std::int32_t set_size) {
  Walk walk{event, set_size};
  if (!walk.follow(call, longest_lookahead)) return std::nullopt;
  // What it will not use again is cleared, so that calls which differ only in that are equal.
  const table::Bits live = call.cursor.node < 0 ? 0 : walk.algorithm.node(call.cursor.node).live;
  call.cursor.flags &= live;
  for (std::size_t value = 0; value < call.values.size(); ++value) {
    if ((live & table::bit(value)) == 0) call.values[value] = 0;
  }
  return TableStep{call, std::move(walk.rows), walk.used_set_size};
}

}  // namespace lockstep::check
