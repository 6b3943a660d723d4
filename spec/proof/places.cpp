#include "spec/proof/places.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "engine/kernel/random.hpp"
#include "support/input_error.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::proof {
namespace {

using table::Answer;
using table::bit;
using table::Bits;
using table::Comparison;
using table::Op;

constexpr std::size_t most_places = 2'000'000;

bool is_failed_start(const Action& action) {
  if (action.op == Op::on_start_throws) return action.answer == Answer::yes;
  return (action.op == Op::make_worker || is_start(action.op)) && action.answer == Answer::failed;
}

}  // namespace

Places::Places(const table::Table& algorithm, Bits pool_kind, Focus its_focus, Effects& meanings)
    : table(algorithm), kind(pool_kind), focus(its_focus), effects(meanings) {
  choose_predicates();
  add_calls();
  for (PlaceId id = 0; id < places.size(); ++id) {
    if (id == most_places) throw check::InputError("a thread has too many states in the table");
    add_changes_by_others(id);
    if (places[id].has_ended()) continue;
    const Op op = op_at(places[id]);
    for (const Answer answer : info(op).answers()) {
      for (const unsigned ways : {0U, 1U, 2U, 3U})
        add_steps(id, {op, answer, (ways & 1U) != 0, (ways & 2U) != 0});
    }
  }
}

void Places::choose_predicates() {
  const auto add = [this](const Comparison& comparison, bool is_with_k = false) {
    const Bits predicate = bit(effects.number_of({comparison, is_with_k}));
    operands_.emplace_back(predicate, comparison.operands());
    return predicate;
  };
  for (const Comparison& comparison : table.comparisons) of_comparison_.push_back(add(comparison));
  for_marks_ = {add({table::state, Comparison::greater, {}, model::running}),
                add({table::state, Comparison::greater, {}, model::shutdown}),
                add({table::count, Comparison::greater, {}, 0})};
  extra_ = for_marks_[0] | for_marks_[1] | for_marks_[2];
  if (!focus.compares_with_k) return;
  for (const table::Value value : {table::count, table::new_core, table::new_max})
    extra_ |= add({value, Comparison::less}, true);
  extra_ |= add({table::count, Comparison::at_most}, true);
}

/// Those whose operands are all in `live`, which is a set of values.
Bits Places::predicates_of(Bits live) const {
  Bits predicates = 0;
  for (const auto& [predicate, operands] : operands_) {
    if ((operands & ~live) == 0) predicates |= predicate;
  }
  return predicates;
}

std::size_t Places::Hash::operator()(const Place& place) const {
  auto hash = static_cast<std::uint64_t>(place.node);
  for (const Bits part : {place.flags, place.reading.decided, place.reading.held, place.marks})
    hash = kernel::mix(hash, part);
  return hash;
}

Op Places::op_at(const Place& place) const {
  return place.has_ended() ? Op::none : table.line_at(place.node).op;
}

bool Places::sleeps_as_worker(const Place& place) const {
  const bool waits = place.has(mark::awaits_timers) || (is_take(op_at(place)) && !place.has_task());
  return waits && !place.has(mark::interrupted);
}

bool Places::is_asleep(const Place& place) const {
  return sleeps_as_worker(place) || place.has(mark::awaits_end) ||
         (op_at(place) == Op::wake_up && !place.has(mark::released));
}

/// Forgets whatever no later row asks about, so that places which act alike are one.
PlaceId Places::id_of(Place place) {
  const Bits live = place.has_ended() ? 0 : table.node(place.node).live;
  place.flags &= (live | table::task) & ~(table::grows_first | table::scheduled);
  place.reading = place.reading.only(predicates_of(live));
  place.marks &= tracked_;
  const auto [at, is_new] = ids_.try_emplace(place, places.size());
  if (is_new) places.push_back(place);
  return at->second;
}

void Places::add_calls() {
  for (const auto& [function, holds, is_public] : table::starts) {
    if (!is_public || (function == "schedule" && !is_scheduled())) continue;
    const table::Cursor start = table.enter(function, holds);
    for (const bool is_watched : {false, true}) {
      const Action call{Op::call, holds != 0 ? Answer::ok : Answer::done, is_watched};
      const bool names_a_task = holds != 0 || function == "take_back";
      if (is_watched && !(names_a_task && may_take(call, 0, false, tracked_))) continue;
      steps.push_back({effects.outcomes(call, 0, is_scheduled(), {}, 0).at(0).effect,
                       {{}, id_of({start.node, start.flags, {}, marks_after(call, 0)})}});
    }
  }
}

void Places::add_changes_by_others(PlaceId id) {
  const Place place = places[id];
  const bool waits = is_take(op_at(place)) && !place.has_task();
  for (std::size_t i = 1; i < target_kinds; ++i) {
    const auto target = static_cast<Target>(i);
    const auto marks = marks_as_target(target, place.marks, waits, tracked_);
    if (!marks) continue;
    if (target == Target::waiting_for_watched && (tracked_ & mark::watched_task) == 0) continue;
    const Bits gained = target <= Target::waiting_for_watched ? table::task : 0;
    const PlaceId to = id_of({place.node, place.flags | gained, place.reading, *marks});
    targets_[i].push_back({id, to});
  }
  for (std::size_t i = 1; i < broadcast_kinds; ++i) {
    const Marks marks = marks_after(static_cast<Broadcast>(i), place.marks) & tracked_;
    if (marks == place.marks) continue;
    const PlaceId to = id_of({place.node, place.flags, place.reading, marks});
    moved_by_[i].push_back({id, to});
  }
}

void Places::add_steps(PlaceId from, const Action& action) {
  const Place place = places[from];
  if (!may_take(action, place.marks, place.has_task(), tracked_)) return;
  if (!focus.starts_fail && is_failed_start(action)) return;

  const bool won = action.answer == Answer::won;
  const Bits gives = info(action.op).gives;
  const Bits still_true = predicates_of(~gives);
  const Reading kept = place.reading.only(still_true);
  const Bits live = table.node(place.node).live_in_rows;
  Bits wanted = extra_ & predicates_of(live | table::word);
  for (std::size_t i = 0; i < of_comparison_.size(); ++i) {
    if ((live & bit(table::first_comparison + i)) != 0) wanted |= of_comparison_[i];
  }
  // Only a step that reads or swaps can be ruled out by what the thread knows.
  const Reading known = won ? place.reading : gives != 0 ? kept : Reading();
  const Bits to_decide = won ? 0 : wanted & ~still_true;
  for (const Outcome& outcome :
       effects.outcomes(action, place.marks, is_scheduled(), known, to_decide)) {
    add_step(from, outcome, {kept.decided | outcome.found.decided, kept.held | outcome.found.held});
  }
}

void Places::add_step(PlaceId from, const Outcome& outcome, Reading reading) {
  const Place place = places[from];
  const Action action = effects[outcome.effect].action;
  const auto holds = [&](Bits predicate) {
    if ((reading.decided & predicate) == 0)
      throw check::InputError(table.path_to(place.node) + " compares a word that it has swapped");
    return (reading.held & predicate) != 0;
  };
  table::Cursor cursor{place.node, place.flags | kind};
  table.advance(
      cursor, action.answer, [&](std::size_t i) { return holds(of_comparison_[i]); },
      [](std::size_t /*row*/) {});

  Step step{outcome.effect, {from, 0}, {}, reach_of(action, place.marks)};
  step.reach.absent &= tracked_;
  Marks marks = marks_after(action, marks_after(step.reach.broadcast, place.marks));
  if ((info(action.op).gives & table::word) != 0 && action.answer != Answer::won)
    marks = marks_after_reading(marks, holds(for_marks_[0]), holds(for_marks_[1]),
                                holds(for_marks_[2]));
  step.move.to = id_of({cursor.node, cursor.flags, reading, marks});
  if (const auto child = child_of(action, place.marks)) {
    const auto first = table.enter(child->function, child->has_task ? table::task : 0);
    step.child = id_of({first.node, first.flags, {}, child->marks});
  }
  steps.push_back(step);

  // `shutdown_now` may reach a worker that has left the set since the copy was made.
  if (action.op == Op::interrupt_begun && step.reach.target != Target::none)
    steps.push_back({step.effect, step.move});
  // A worker that takes back its own periodic task is in the set that it goes through.
  if (const auto as_own_target = marks_as_target(step.reach.target, marks, false, tracked_))
    steps.push_back(
        {step.effect, {from, id_of({cursor.node, cursor.flags, reading, *as_own_target})}});
}

std::string Places::describe(const Step& step) const {
  if (!step.move.from) return "a new call begins at " + table.path_to(places[step.move.to].node);
  const Action& action = action_of(step);
  const std::string answer =
      action.answer == Answer::done ? "" : fmt::format(" ({})", name(action.answer));
  return fmt::format("a thread takes \"{}\"{}\n  at {}\n  and goes to {}", info(action.op).name,
                     answer, table.path_to(places[*step.move.from].node),
                     table.path_to(places[step.move.to].node));
}

}  // namespace lockstep::proof
