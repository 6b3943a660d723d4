#include "spec/proof/step_meaning.hpp"

#include <stdexcept>
#include <utility>

#include "model/model.hpp"

namespace lockstep::proof {

using table::Answer;
using table::Op;

bool is_satisfiable(z3::solver& solver) {
  const z3::check_result answer = solver.check();
  if (answer == z3::unknown) throw std::runtime_error("Z3 gave up: " + solver.reason_unknown());
  return answer == z3::sat;
}

StepMeaning::StepMeaning(std::vector<table::Comparison> comparisons)
    : core(z3.int_const("core")),
      max(z3.int_const("max")),
      minimum(z3.int_const("minimum")),
      capacity(z3.int_const("capacity")),
      before{z3.int_const("state"),  z3.int_const("count"),     z3.int_const("queued"),
             z3.int_const("locked"), z3.int_const("submitted"), z3.int_const("completed"),
             z3.int_const("dropped")},
      comparisons_(std::move(comparisons)) {
  solver_.add(valid_sizes());
}

z3::expr StepMeaning::valid_sizes() const {
  return 0 <= core && core <= max && max >= 1 && (minimum == 0 || minimum == core) && capacity >= 0;
}

bool StepMeaning::is_possible(const z3::expr& formula) {
  solver_.push();
  solver_.add(formula);
  const bool possible = is_satisfiable(solver_);
  solver_.pop();
  return possible;
}

z3::expr StepMeaning::describes(Reading reading, const Shared& shared) {
  const std::array values{shared.state, shared.count, core, max, minimum};
  z3::expr all = z3.bool_val(true);
  for (std::size_t i = 0; i < comparisons_.size(); ++i) {
    const table::Bits which = table::bit(table::first_comparison + i);
    if ((reading.decided & which) == 0) continue;
    const z3::expr holds = comparisons_[i].holds(values);
    all = all && ((reading.held & which) != 0 ? holds : !holds);
  }
  return all;
}

Effect StepMeaning::effect(const Shape& shape) {
  // What `bounded` and `monotone` say of the state before. Every theorem proves those two first.
  const int least_state = (shape.marks & mark::saw_stop) != 0       ? model::stop
                          : (shape.marks & mark::saw_shutdown) != 0 ? model::shutdown
                                                                    : model::running;
  Effect result{before.state >= least_state && before.state <= model::terminated &&
                    before.count >= ((shape.marks & mark::slot) != 0 ? 1 : 0) &&
                    before.count <= max && before.queued >= 0,
                before};
  Shared& s = result.after;
  const auto when = [&](const z3::expr& guard) { result.allowed = result.allowed && guard; };
  const auto add = [](z3::expr& counter, int amount) { counter = counter + amount; };
  const auto advance = [&](int target) {
    when(shape.answer == Answer::moved ? s.state < target : s.state >= target);
    if (shape.answer == Answer::moved) s.state = z3.int_val(target);
  };

  // A swap that wins finds the word as it was read. One may lose at any time, which is more than
  // can really happen.
  const bool won = shape.answer == Answer::won;
  if (won) when(describes(shape.expected, before));
  if (shape.answer == Answer::empty || shape.answer == Answer::timed_out) when(s.queued == 0);
  if (shape.answer == Answer::not_empty || shape.answer == Answer::found) when(s.queued > 0);
  if (shape.answer == Answer::found) add(s.queued, -1);

  // clang-format off
  switch (shape.op) {
    case Op::call:           if (shape.answer == Answer::ok) add(s.submitted, 1); break;
    case Op::reserve:        if (won) add(s.count, 1); break;
    case Op::retire:         if (won) add(s.count, -1); break;
    case Op::tidy:           if (won) s.state = z3.int_val(model::tidying), s.count = z3.int_val(0); break;
    case Op::add_one:        add(s.count, 1); break;
    case Op::give_up:
    case Op::leave:
    case Op::die:            add(s.count, -1); break;
    case Op::shut_down:      advance(model::shutdown); break;
    case Op::stop:           advance(model::stop); break;
    case Op::terminate:      advance(model::terminated); break;
    case Op::offer:          when(shape.answer == Answer::queued ? s.queued < capacity
                                  : shape.answer == Answer::full ? s.queued >= capacity
                                                                 : capacity == 0);
                             if (shape.answer == Answer::queued) add(s.queued, 1);
                             break;
    case Op::lock_main:      when(s.locked == 0); s.locked = z3.int_val(1); break;
    case Op::unlock_main:    s.locked = z3.int_val(0); break;
    case Op::finish:         add(s.completed, 1); break;
    case Op::reject_task:
    case Op::fail_task:
    case Op::hand_back_task:
    case Op::fail_head:
    case Op::hand_back_head: add(s.dropped, 1); break;
    default:                 break;
  }
  // clang-format on
  when(describes(shape.found, s));
  return result;
}

}  // namespace lockstep::proof
