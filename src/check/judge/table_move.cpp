#include "check/judge/table_move.hpp"

#include <algorithm>
#include <utility>

#include "lockstep/detail/pool/control_word.hpp"

namespace lockstep::check {
namespace {

using detail::Event;
using detail::EventKind;
using table::Answer;
using table::Op;

/// How many operations in a row may make no event.
constexpr int longest_lookahead = 8;

/// What the event says of operation `op`, if it is an event of that operation.
std::optional<Answer> answer_in(const Event& event, Op op) {
  using enum EventKind;
  const auto if_is = [&](bool fits, Answer answer = Answer::done) {
    return fits ? std::optional(answer) : std::nullopt;
  };
  const auto advances = [&](Answer answer) {
    constexpr std::array ops{Op::none, Op::shut_down, Op::stop, Op::tidy, Op::terminate};
    const auto target = detail::Word::unpack(event.word).state;
    return if_is(op == ops[static_cast<std::size_t>(target)],
                 op == Op::tidy ? Answer::won : answer);
  };
  const Answer rise = event.rose ? Answer::raised : Answer::not_raised;
  switch (event.kind) {
    case read_word: return if_is(op == Op::read_word);
    case reserve: return if_is(op == Op::reserve, Answer::won);
    case reserve_lost: return if_is(op == Op::reserve, Answer::lost);
    case retire: return if_is(op == Op::retire, Answer::won);
    case retire_lost: return if_is(op == Op::retire, Answer::lost);
    case release_unused: return if_is(op == Op::release_unused);
    case release_when_done: return if_is(op == Op::release_when_done);
    case release_abruptly: return if_is(op == Op::release_abruptly);
    case advance: return advances(Answer::moved);
    case already_advanced: return advances(Answer::already);
    case tidy_lost: return if_is(op == Op::tidy, Answer::lost);
    case read_core: return if_is(op == Op::read_core);
    case read_max: return if_is(op == Op::read_max);
    case read_limits: return if_is(op == Op::read_sizes);
    case set_limits: return if_is(op == Op::check_settings, Answer::ok);
    case change_core: return if_is(op == Op::change_core, rise);
    case change_max: return if_is(op == Op::change_max, rise);
    case worker_wanted: return if_is(op == Op::worker_wanted, Answer::yes);
    case enqueue:
      if (op == Op::add_timer) return Answer::done;
      return if_is(op == Op::offer || op == Op::offer_beyond || op == Op::offer_next,
                   Answer::queued);
    case queue_full: return if_is(op == Op::offer, Answer::full);
    case hand_off: return if_is(op == Op::offer || op == Op::hand_off, Answer::handed);
    case take: return if_is(is_take(op) || op == Op::take_first_timer, Answer::found);
    case remove:
      return if_is(op == Op::remove_task || op == Op::remove_head || op == Op::remove_repeated,
                   Answer::found);
    case remove_missed: return if_is(op == Op::remove_task, Answer::missed);
    case found_not_empty: return if_is(op == Op::read_queue, Answer::not_empty);
    case found_empty: return if_is(op == Op::read_queue || op == Op::remove_head, Answer::empty);
    case timed_out:
      return op == Op::keep_alive_ran_out ? Answer::yes
                                          : if_is(op == Op::take_timed, Answer::timed_out);
    case interrupted:
      return op == Op::clear_interrupt ? Answer::was_set : if_is(is_take(op), Answer::interrupted);
    case begin_with_task:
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
    case was_not_in_set:
    case leave_set: return if_is(op == Op::leave_set);
    case start_thread: return if_is(op == Op::start_thread, Answer::ok);
    case start_with_task: return if_is(op == Op::start_with_task, Answer::ok);
    case all_are_busy: return if_is(op == Op::are_all_busy, Answer::yes);
    case not_all_are_busy: return if_is(op == Op::are_all_busy, Answer::no);
    case wake_blocked: return if_is(op == Op::wake_blocked);
    case prepare_to_wait: return if_is(op == Op::prepare);
    case fall_asleep: return if_is(op == Op::fall_asleep, Answer::asleep);
    case woken_before_sleep: return if_is(op == Op::fall_asleep, Answer::changed);
    case wake_up: return if_is(op == Op::wake_up, Answer::woken);
    case sleep_timed_out: return if_is(op == Op::wake_up, Answer::timed_out);
    case pass_wake_up_on: return if_is(op == Op::pass_on);
    case count_as_waiting: return if_is(op == Op::count_as_waiting, Answer::yes);
    case check_waiting_workers: return if_is(op == Op::release_waiting, Answer::no);
    case found_no_timer: return if_is(op == Op::read_first_timer, Answer::empty);
    case found_later_timer: return if_is(op == Op::read_first_timer, Answer::not_due);
    case found_due_timer: return if_is(op == Op::read_first_timer, Answer::due);
    case wake_timekeeper: return if_is(op == Op::wake_timekeeper);
    case keep_time: return if_is(op == Op::keep_time);
    case wait: return if_is(op == Op::sleep_timed || op == Op::sleep_untimed);
    case call_begins:
      if (event.call == detail::PoolCall::repeat) return if_is(op == Op::task_repeats, Answer::yes);
      return if_is(op == (event.call == detail::PoolCall::beyond_capacity ? Op::call_beyond
                                                                          : Op::call_for_timers));
    default: return std::nullopt;
  }
}

/// Whether the operation can give this answer and make no event. The next event then shows that it
/// did.
bool is_unseen(Op op, Answer answer) {
  using enum Op;
  switch (op) {
    case take:
    case take_timed: return answer == Answer::handed;
    case start_thread:
    case start_with_task:
    case check_settings: return answer == Answer::failed;
    case hand_off: return answer == Answer::missed;
    case worker_wanted:
    case task_repeats:
    case keep_alive_ran_out:
    case count_as_waiting: return answer == Answer::no;
    case change_core_timeout:
    case turn_to_last:
    case first_run_ticket:
    case every_run_ticket:
    case await_end:
    case end_awaiting:
    case wake_awaiting:
    case list_workers:
    case copy_workers:
    case stop_waiting:
    case is_released:
    case lock_timers:
    case unlock_timers:
    case is_first_timer:
    case may_keep_time:
    case needs_waking:
    case end_sleep: return true;
    default:
      return answer == Answer::none_left || answer == Answer::was_clear || uses_nothing_shared(op);
  }
}

/// Something that the user's code may cause with a counter, `is_shutdown`, `wait_idle` or a group.
bool is_outside_algorithm(EventKind kind) {
  using enum EventKind;
  constexpr std::array kinds{
      read_word,        read_limits,     lock_main,          unlock_main,          all_are_busy,
      not_all_are_busy, prepare_to_wait, woken_before_sleep, fall_asleep,          wake_up,
      sleep_timed_out,  pass_wake_up_on, count_as_waiting,   check_waiting_workers};
  return std::ranges::count(kinds, kind) != 0;
}

/// The queue's own business, on the way to the answer of operation `op`.
bool is_part_of(Op op, const Event& event) {
  using enum EventKind;
  if (event.kind == found_empty || event.kind == wait) return is_take(op);
  if (event.kind == found_not_empty) return op == Op::remove_head;
  // The table leaves the first out, since any wait for a timer may end for no reason.
  return event.kind == wake_after_removal || event.kind == pass_on || event.kind == free_block;
}

struct Walk {
  bool follow(CallState& call, int lookahead);
  bool follow_unseen_operation(CallState& call, int lookahead);
  void advance(CallState& call, Answer answer);

  const Event& event;
  const std::int32_t set_size;
  const table::Table& algorithm = table::Table::shipped();
  std::vector<std::uint16_t> rows{};
  bool used_set_size = false;
};

bool Walk::follow(CallState& call, int lookahead) {
  if (call.cursor.node == table::returned) {
    const bool was_in_call = lookahead < longest_lookahead;
    return event.kind == EventKind::call_ends || (!was_in_call && is_outside_algorithm(event.kind));
  }
  const Op op = algorithm.line_at(call.cursor.node).op;
  const std::optional<Answer> answer = answer_in(event, op);
  if (!answer) {
    const bool runs_users_code = op == Op::run_task || op == Op::run_after_execute;
    if (is_part_of(op, event) || (runs_users_code && is_outside_algorithm(event.kind))) return true;
    return lookahead > 0 && follow_unseen_operation(call, lookahead - 1);
  }

  const auto word = detail::Word::unpack(event.word);
  const std::array read{static_cast<std::size_t>(word.state),
                        word.count,
                        event.core,
                        event.max,
                        event.minimum,
                        /*new_core=*/event.core,
                        /*new_max=*/event.max};
  for (std::size_t value = 0; value < read.size(); ++value) {
    if ((info(op).gives & table::bit(value)) != 0) call.values[value] = std::int32_t(read[value]);
  }
  if (op == Op::interrupt_idle || op == Op::interrupt_begun) --call.listed;
  advance(call, *answer);
  return true;
}

bool Walk::follow_unseen_operation(CallState& call, int lookahead) {
  const Op op = algorithm.line_at(call.cursor.node).op;
  const std::size_t rows_before = rows.size();
  for (const Answer answer : info(op).answers()) {
    const bool interrupts = op == Op::interrupt_idle || op == Op::interrupt_begun;
    if (!is_unseen(op, answer) || (interrupts && call.listed != 0)) continue;
    CallState tried = call;
    // The thread holds the main lock, so the set is as it was.
    const bool lists = op == Op::list_workers || op == Op::copy_workers;
    if (lists) tried.listed = set_size;
    used_set_size = used_set_size || lists;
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

CallState start_of_call(detail::PoolCall call, table::Bits kind) {
  const auto at = [&](std::string_view function, table::Bits flags = 0) {
    return CallState{table::Table::shipped().enter(function, flags | kind)};
  };
  using enum detail::PoolCall;
  switch (call) {
    case execute: return at("call_execute", table::task);
    case wait_for_room: return at("wait_for_room", table::task);
    case beyond_capacity: return at("queue_beyond_capacity", table::task);
    case batch: return at("execute_all");
    case schedule: return at("schedule", table::task);
    case shutdown: return at("shutdown");
    case shutdown_now: return at("shutdown_now");
    case await_termination: return at("await_termination");
    case wake_for_stop: return at("wake_awaiting_threads");
    case take_back: return at("take_back");
    case take_oldest: return at("take_oldest");
    case prestart: return at("prestart");
    case set_core: return at("set_core");
    case set_max: return at("set_max");
    case set_sizes: return at("set_sizes");
    case set_keep_alive: return at("set_keep_alive");
    case allow_core_timeout: return at("allow_core_timeout");
    case worker: return at("worker_thread");
    case worker_with_task: return at("worker_thread", table::task);
    case add_worker_for_timers: return at("add_worker_for_timers");
    default: return {};
  }
}

std::optional<TableMove> table_move(CallState call, const Event& event, std::int32_t set_size) {
  Walk walk{event, set_size};
  if (!walk.follow(call, longest_lookahead)) return std::nullopt;
  // What it will not use again is cleared, so that calls which differ only in that are equal.
  const table::Bits live = call.cursor.node < 0 ? 0 : walk.algorithm.node(call.cursor.node).live;
  call.cursor.flags &= live;
  for (std::size_t value = 0; value < call.values.size(); ++value) {
    if ((live & table::bit(value)) == 0) call.values[value] = 0;
  }
  return TableMove{call, std::move(walk.rows), walk.used_set_size};
}

}  // namespace lockstep::check
