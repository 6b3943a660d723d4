#include "spec/proof/places.hpp"

#include <fmt/format.h>

#include "model/model.hpp"
#include "support/input_error.hpp"

namespace lockstep::proof {
namespace {

using table::Answer;
using table::Bits;
using table::Comparison;
using table::Op;

constexpr std::size_t most_places = 200'000;

// The marks need three comparisons of every reading, which are numbered after the table's own.
constexpr Bits past_running = table::bit(table::first_comparison + table::most_comparisons);
constexpr Bits past_shutdown = past_running << 1U;
constexpr Bits some_slot = past_running << 2U;

std::vector<Comparison> with_those_for_marks(std::vector<Comparison> comparisons) {
  comparisons.resize(table::most_comparisons);
  comparisons.push_back({table::state, Comparison::greater, {}, model::running});
  comparisons.push_back({table::state, Comparison::greater, {}, model::shutdown});
  comparisons.push_back({table::count, Comparison::greater, {}, 0});
  return comparisons;
}

Target target_of(Op op, Answer answer) {
  if (op == Op::offer && answer == Answer::handed) return Target::waiting;
  if (op == Op::interrupt_begun && answer == Answer::interrupted) return Target::begun;
  if (op != Op::interrupt_idle || answer == Answer::none_left) return Target::none;
  if (answer == Answer::interrupted) return Target::idle;
  return answer == Answer::busy ? Target::busy : Target::born;
}

/// For the answers that depend on the thread's own task or interrupt.
bool can_answer(const Place& place, Op op, Answer answer) {
  if (op == Op::clear_interrupt) return place.has(mark::interrupted) == (answer == Answer::was_set);
  if (!is_take(op)) return true;
  if (place.has_task()) return answer == Answer::handed;
  return answer != Answer::handed &&
         (answer != Answer::interrupted || place.has(mark::interrupted));
}

}  // namespace

Places::Places(const table::Table& algorithm)
    : table(algorithm), meaning(with_those_for_marks(algorithm.comparisons)) {
  for (const std::string_view function : table::public_functions) {
    const bool has_task = function == "execute";
    const table::Cursor start = table.enter(function, has_task ? table::task : 0);
    const Shape call{Op::call, has_task ? Answer::ok : Answer::done};
    steps.push_back({possible_shapes(call, 0).at(0), {{}, id_of({start.node, start.flags})}});
  }
  for (PlaceId id = 0; id < places.size(); ++id) {
    if (id == most_places) throw check::InputError("algorithm.md: a thread has too many states");
    add_as_target(id);
    if (places[id].has_ended()) continue;
    for (const Answer answer : info(op_at(places[id])).answers()) add_steps(id, answer);
  }
}

Op Places::op_at(const Place& place) const {
  return place.has_ended() ? Op::none : table.line_at(place.node).op;
}

bool Places::is_asleep(const Place& place) const {
  return is_take(op_at(place)) && !place.has_task() && !place.has(mark::interrupted);
}

/// Forgets whatever no later row asks about, so that places which act alike are one.
PlaceId Places::id_of(Place place) {
  const Bits live = place.has_ended() ? 0 : table.node(place.node).live;
  place.flags &= live | table::task;
  if ((live & (table::word | table::all_comparisons)) == 0) place.reading = {};
  const auto [at, is_new] = ids_.try_emplace(place, places.size());
  if (is_new) places.push_back(place);
  return at->second;
}

void Places::add_as_target(PlaceId id) {
  const Place place = places[id];
  const auto add = [&](Target target, Bits flags, Marks marks) {
    const PlaceId to = id_of({place.node, place.flags | flags, place.reading, place.marks | marks});
    targets_[static_cast<std::size_t>(target)].push_back({id, to});
  };
  if (is_take(op_at(place)) && !place.has_task()) add(Target::waiting, table::task, 0);
  if (!place.has(mark::in_set)) return;
  if (place.has(mark::born)) {
    add(Target::born, 0, 0);
    return;
  }
  add(Target::begun, 0, mark::interrupted);
  if (place.has(mark::busy)) {
    add(Target::busy, 0, 0);
  } else {
    add(Target::idle, 0, mark::interrupted);
  }
}

void Places::add_steps(PlaceId from, Answer answer) {
  const Place place = places[from];
  const Op op = op_at(place);
  if (!can_answer(place, op, answer)) return;
  const Shape shape{op, answer, place.marks & shape_marks,
                    answer == Answer::won ? place.reading : Reading()};
  const Bits asked = table.node(place.node).live_in_rows & table::all_comparisons;
  const bool reads = (info(op).gives & table::word) != 0;
  const Bits to_decide = reads ? asked | past_running | past_shutdown | some_slot : 0;
  for (const std::size_t possible : possible_shapes(shape, to_decide)) add_step(from, possible);
}

/// `shape` with each way in which the comparisons can come out together.
const std::vector<std::size_t>& Places::possible_shapes(const Shape& shape, Bits to_decide) {
  const auto [at, is_new] = possible_.try_emplace({shape, to_decide});
  if (!is_new) return at->second;
  for (std::vector<Shape> open{shape}; !open.empty();) {
    Shape next = open.back();
    open.pop_back();
    Effect effect = meaning.effect(next);
    if (!meaning.is_possible(effect.allowed)) continue;
    if (const Bits left = to_decide & ~next.found.decided; left != 0) {
      const Bits lowest = left & ~(left - 1);
      next.found.decided |= lowest;
      open.push_back(next);
      next.found.held |= lowest;
      open.push_back(next);
    } else {
      at->second.push_back(shapes.size());
      shapes.push_back(next);
      effects.push_back(std::move(effect));
    }
  }
  return at->second;
}

void Places::add_step(PlaceId from, std::size_t shape_id) {
  const Place place = places[from];
  const Shape shape = shapes[shape_id];
  const Reading reading = shape.found.decided != 0 ? shape.found : place.reading;
  table::Cursor cursor{place.node, place.flags};
  table.advance(
      cursor, shape.answer,
      [&](std::size_t i) { return (reading.held & table::bit(table::first_comparison + i)) != 0; },
      [](std::size_t /*row*/) {});
  Place next{cursor.node, cursor.flags, reading, marks_after(place, shape)};
  Step step{shape_id, {from, id_of(next)}, {}, target_of(shape.op, shape.answer)};

  if (is_start(shape.op) && shape.answer == Answer::ok) {
    const auto first = table.enter("worker", shape.op == Op::start_with_task ? table::task : 0);
    const Marks passed_on = place.marks & (mark::in_set | mark::born | mark::interrupted);
    step.child = id_of({first.node, first.flags, {}, mark::starting | passed_on});
  }
  steps.push_back(step);

  // `shutdown_now` may reach a worker that has left the set, which keeps the interrupt if it
  // rejoins.
  if (step.target == Target::begun) steps.push_back({shape_id, step.move});
  if (shape.op == Op::join_set && !place.has(mark::born)) {
    next.marks |= mark::interrupted;
    steps.push_back({shape_id, {from, id_of(next)}});
  }
}

Marks Places::marks_after(const Place& place, const Shape& shape) {
  using namespace mark;  // NOLINT(google-build-using-namespace): this function is about them all
  Marks marks = place.marks;
  const auto change = [&](Marks gained, Marks lost) { marks = (marks & ~lost) | gained; };
  const Answer answer = shape.answer;
  const bool won = answer == Answer::won;

  // clang-format off
  switch (shape.op) {
    case Op::reserve:         if (won) change(starting, offering | owing); break;
    case Op::add_one:         change(starting, offering | owing); break;
    case Op::retire:          if (won) change(owing, slot); break;
    case Op::give_up:
    case Op::leave:
    case Op::die:             change(owing, slot); break;
    case Op::tidy:            if (won) change(tidying, saw_empty); break;
    case Op::shut_down:       change(saw_shutdown, 0); break;
    case Op::stop:            change(saw_shutdown | saw_stop | draining, 0); break;
    case Op::terminate:       change(0, tidying); break;
    case Op::offer:           if (answer == Answer::queued) change(offering | undecided, 0); break;
    case Op::remove_task:     change(0, answer == Answer::found ? offering | undecided : undecided); break;
    case Op::remove_head:     if (answer == Answer::found) change(head, 0); break;
    case Op::fail_head:
    case Op::hand_back_head:  change(0, head); break;
    case Op::take:
    case Op::take_timed:      if (answer == Answer::interrupted) change(0, interrupted); break;
    case Op::lock_main:       change(main_lock, 0); break;
    case Op::unlock_main:     change(0, main_lock); break;
    case Op::make_worker:     if (answer == Answer::ok) change(born, 0); break;
    case Op::join_set:        change(in_set, 0); break;
    case Op::leave_set:       change(0, in_set | born | interrupted); break;
    case Op::start_thread:
    case Op::start_with_task: if (answer == Answer::ok) change(0, starting | in_set | born | interrupted); break;
    case Op::begin:           change(place.has(starting) ? begun : 0, starting | born); break;
    case Op::lock_self:       change(busy, 0); break;
    case Op::run_task:        change(running, 0); break;
    case Op::finish:          change(0, busy | running); break;
    case Op::set_interrupt:   change(interrupted, 0); break;
    case Op::clear_interrupt: change(0, interrupted); break;
    default:                  break;
  }
  // clang-format on

  if (answer == Answer::empty) {
    change(place.has(saw_shutdown) ? saw_empty : 0, offering | owing | draining);
  }
  if (shape.found.decided != 0 && !won) {
    const Bits held = shape.found.held;
    change(0, saw_empty);
    if ((held & past_running) != 0) change(saw_shutdown, 0);
    if ((held & past_running) == 0) change(0, undecided);
    if ((held & past_shutdown) != 0) change(saw_stop, 0);
    if ((held & (past_shutdown | some_slot)) != 0) change(0, offering | owing);
  }
  return marks;
}

std::string Places::describe(const Step& step) const {
  if (!step.move.from) return "a new call begins at " + table.path_to(places[step.move.to].node);
  const Shape& shape = shapes[step.shape];
  const std::string answer =
      shape.answer == Answer::done ? "" : fmt::format(" ({})", name(shape.answer));
  return fmt::format("a thread takes \"{}\"{}\n  at {}\n  and goes to {}", info(shape.op).name,
                     answer, table.path_to(places[*step.move.from].node),
                     table.path_to(places[step.move.to].node));
}

}  // namespace lockstep::proof
