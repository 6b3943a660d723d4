#include "judge/follower.hpp"

#include <fmt/format.h>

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

}  // namespace

Follower::Follower(bool grows_first, Coverage& coverage)
    : settings_(table::resized | (grows_first ? table::grows_first : 0)), coverage_(coverage) {
  threads_.reserve(8);
}

std::optional<std::string> Follower::see(std::size_t thread, const Event& event) {
  if (thread >= threads_.size()) threads_.resize(thread + 1);
  Thread& self = threads_[thread];
  if (event.kind == EventKind::join_set) ++set_size_;
  if (event.kind == EventKind::leave_set && event.value != 0) --set_size_;
  if (event.kind == EventKind::call_begins) {
    enter(self, event);
    return std::nullopt;
  }

  std::optional<std::string> result;
  rows_used_ = 0;
  if (follow(self.call, event, longest_lookahead)) {
    for (std::size_t i = 0; i < rows_used_; ++i) ++coverage_.rows[rows_[i]];
  } else {
    result = departure(self.call);
    self.call.cursor.node = table::outside;
  }
  if (event.kind == EventKind::call_ends) {
    self.call = self.outer.empty() ? Call() : self.outer.back();
    if (!self.outer.empty()) self.outer.pop_back();
  }
  return result;
}

void Follower::enter(Thread& thread, const Event& event) {
  // In the order of `Entry`.
  static const auto starts = [this] {
    using table::task;
    return std::array{table_.enter("execute", task),   table_.enter("shutdown", 0),
                      table_.enter("shutdown_now", 0), table_.enter("take_back", 0),
                      table_.enter("take_oldest", 0),  table_.enter("prestart", 0),
                      table::Cursor{table::outside},   table_.enter("worker", 0),
                      table_.enter("worker", task),    table::Cursor{table::outside},
                      table::Cursor{table::outside},   table::Cursor{table::outside}};
  }();
  if (thread.call.cursor.node != table::returned || !thread.outer.empty())
    thread.outer.push_back(thread.call);
  thread.call = {starts[static_cast<std::size_t>(event.value)]};
  thread.call.cursor.flags |= settings_;
}

bool Follower::follow(Call& call, const Event& event, int lookahead) {
  if (call.cursor.node == table::outside) return true;
  if (call.cursor.node == table::returned) {
    const bool was_in_call = lookahead < longest_lookahead;
    return event.kind == EventKind::call_ends || (!was_in_call && changes_nothing(event.kind));
  }
  const Op op = table_.line_at(call.cursor.node).op;
  const std::optional<Answer> answer = answer_in(event, op);
  if (!answer) {
    if (is_part_of(op, event) || (op == Op::run_task && changes_nothing(event.kind))) return true;
    return lookahead > 0 && follow_unseen_step(call, event, lookahead - 1);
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

bool Follower::follow_unseen_step(Call& call, const Event& event, int lookahead) {
  const Op op = table_.line_at(call.cursor.node).op;
  const std::size_t rows_before = rows_used_;
  for (const Answer answer : info(op).answers()) {
    if (!is_unseen(op, answer) || (answer == Answer::none_left && call.listed != 0)) continue;
    Call tried = call;
    // The thread holds the main lock, so the set is as it was.
    if (op == Op::list_workers) tried.listed = set_size_;
    advance(tried, answer);
    if (follow(tried, event, lookahead)) {
      call = tried;
      return true;
    }
    rows_used_ = rows_before;
  }
  return false;
}

void Follower::advance(Call& call, Answer answer) {
  table_.advance(
      call.cursor, answer,
      [&](std::size_t comparison) { return table_.comparisons[comparison].holds(call.values); },
      [this](std::size_t row) { rows_.at(rows_used_++) = static_cast<std::uint16_t>(row); });
}

std::string Follower::departure(const Call& call) const {
  if (call.cursor.node == table::returned)
    return "the last step comes where spec/algorithm.md has no more lines for its thread";
  const table::Line& line = table_.line_at(call.cursor.node);
  return fmt::format("the last step is not \"{}\", which algorithm.md:{} has next, at {}",
                     info(line.op).name, table_.rows[line.first_row].source_line, line.full_name());
}

}  // namespace lockstep::check
