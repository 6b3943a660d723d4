// The invariants. docs/porting.md gives them in words.
#include "spec/proof/theorems.hpp"

#include <span>

#include "model/invariants.hpp"
#include "spec/proof/counting.hpp"

namespace lockstep::proof {
namespace {

using model::Transition;
using table::Answer;
using table::Op;
using z3::implies;
using Model = model::State<z3::expr>;

/// The pool as model/model.hpp sees it.
std::function<Model(const Counts&)> as_model(Counting& counting) {
  const auto is_busy = [](const Place& p) {
    return p.has(mark::running) || (p.has(mark::begun) && p.has_task());
  };
  const Group starting = counting.marked("that hold a slot for a new worker", mark::starting);
  const Group busy = counting.group("that are workers with a task", is_busy);
  const Group idle = counting.group("that are workers with no task", [&](const Place& p) {
    return p.has(mark::begun) && !is_busy(p);
  });
  const Group held = counting.group("that hold a task and are not workers", [](const Place& p) {
    return p.has_task() && !p.has(mark::begun);
  });
  const Group heads = counting.marked("that hold the queue's head", mark::head);
  const Group offering = counting.marked("that answer for a task they queued", mark::offering);
  const Group owing = counting.marked("that answer for the queue", mark::owing);
  const StepMeaning& sizes = counting.places.meaning;
  return [=, &sizes](const Counts& c) {
    const Shared& s = c.shared;
    return Model{s.state,        s.count,     s.queued,
                 sizes.capacity, sizes.max,   c[starting],
                 c[idle],        c[busy],     c[offering],
                 c[owing],       s.submitted, c[held] + c[heads],
                 s.completed,    s.dropped,   sizes.max.ctx().int_val(0)};
  };
}

Group ended_with(Counting& counting, const std::string& what, Marks any_of) {
  return counting.group("that returned " + what,
                        [=](const Place& p) { return p.has_ended() && p.has(any_of); });
}

Formula slots_add_up(Counting& counting) {
  const Group kept = ended_with(counting, "with a slot", mark::slot);
  return [=, model = as_model(counting)](const Counts& c) {
    return well_formed(model(c)) && bounded(model(c)) && c[kept] == 0;
  };
}

Formula one_holds_the_lock(Counting& counting) {
  const Places& places = counting.places;
  const Group holders = counting.marked("that hold the main lock", mark::main_lock);
  const Group misusers = counting.group("that misuse the main lock", [&](const Place& p) {
    const Op op = places.op_at(p);
    if (p.has(mark::main_lock)) {
      return p.has_ended() || op == Op::lock_main || is_take(op) || op == Op::run_task;
    }
    return op == Op::join_set || op == Op::leave_set || op == Op::list_workers ||
           op == Op::interrupt_idle;
  });
  return [=](const Counts& c) {
    return c[holders] == c.shared.locked && c[holders] <= 1 && c[misusers] == 0;
  };
}

Formula one_tidies(Counting& counting) {
  const Group tidying = counting.marked("that are tidying", mark::tidying);
  const Group left = ended_with(counting, "while tidying", mark::tidying);
  return [=, model = as_model(counting)](const Counts& c) {
    const z3::expr is_tidying = c.shared.state == model::tidying;
    return z3::ite(is_tidying, c[tidying] == 1, c[tidying] == 0) && c[left] == 0 &&
           quiet_end(model(c));
  };
}

Formula tasks_add_up(Counting& counting) {
  const Group lost = counting.group("that returned with a task", [](const Place& p) {
    return p.has_ended() && (p.has_task() || p.has(mark::head | mark::running));
  });
  return [=, model = as_model(counting)](const Counts& c) {
    return one_fate(model(c)) && c[lost] == 0;
  };
}

Formula someone_drains(Counting& counting) {
  counting.undecided();
  const Group draining = counting.marked("that are draining the queue", mark::draining);
  const Group saw_empty = counting.marked("that saw it empty after shutdown", mark::saw_empty);
  const Group left = ended_with(counting, "too soon", mark::undecided | mark::draining);
  return [=](const Counts& c) {
    const Shared& s = c.shared;
    return implies(s.state >= model::stop && s.queued > c.late, c[draining] > 0) &&
           implies(c[saw_empty] > 0, s.state > model::running && s.queued == c.late) &&
           c[left] == 0;
  };
}

Formula someone_answers(Counting& counting) {
  const Group left = ended_with(counting, "while they answered", mark::offering | mark::owing);
  return [=, model = as_model(counting)](const Counts& c) {
    return no_stranding(model(c)) && c[left] == 0;
  };
}

/// The places from which a thread cannot return or fall asleep while `situation` lasts, unless it
/// first lists the workers to wake one and `may_pass_on`. Induction then checks this guess.
Group will_act(Counting& counting, const std::string& name, bool may_pass_on,
               const std::function<z3::expr(const Shared&)>& situation) {
  Places& graph = counting.places;
  std::vector<bool> lasts;
  lasts.reserve(graph.effects.size());
  for (const Effect& effect : graph.effects) {
    lasts.push_back(graph.meaning.is_possible(effect.allowed && situation(graph.meaning.before) &&
                                              situation(effect.after)));
  }
  std::vector<bool> acts;
  acts.reserve(graph.places.size());
  for (const Place& place : graph.places)
    acts.push_back(!place.has_ended() && !graph.is_asleep(place));
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Step& step : graph.steps) {
      if (!step.move.from || !acts[*step.move.from] || !lasts[step.shape]) continue;
      if (acts[step.move.to] || (step.child && acts[*step.child])) continue;
      if (may_pass_on && graph.shapes[step.shape].op == Op::list_workers) continue;
      acts[*step.move.from] = false;
      changed = true;
    }
  }
  return counting.group(name, [&](const Place& p) { return acts[graph.id(p)]; });
}

/// Whether the pool is in `State`, and has nothing left to run.
template <int State>
z3::expr is_over(const Shared& s) {
  return State == model::stop ? s.state == State : s.state == State && s.queued == 0;
}

template <int State>
Formula someone_tidies(Counting& counting) {
  const auto situation = [](const Shared& s) { return is_over<State>(s) && s.count == 0; };
  const Group tidiers = will_act(counting, "that are sure to try to tidy", false, situation);
  return [=](const Counts& c) { return implies(situation(c.shared), c[tidiers] > 0); };
}

template <int State>
Formula someone_wakes(Counting& counting) {
  const Places& graph = counting.places;
  const auto situation = [](const Shared& s) { return is_over<State>(s) && s.count > 0; };
  const Group wakers = will_act(counting, "that are sure to list the workers", true, situation);
  const auto may_sleep = [&](const Place& p) {
    return p.has(mark::slot) && !counting.contains(wakers, p);
  };
  const Group sleepers = counting.group("that may sleep", may_sleep);
  const Group listed = counting.group("that may sleep, and are in the set", [&](const Place& p) {
    return may_sleep(p) && p.has(mark::in_set);
  });
  counting.watch(listed);
  const Group waking = counting.group("that are going through the workers", [&](const Place& p) {
    return graph.op_at(p) == Op::interrupt_idle;
  });
  return [=](const Counts& c) {
    return implies(situation(c.shared) && c[sleepers] > 0 && c[wakers] == 0,
                   c[waking] > 0 && c.untried == c[sleepers]);
  };
}

StepFormula state_advances(Counting& counting) {
  return [model = as_model(counting)](const Counts& before, const Counts& after, const Shape&,
                                      Place) { return monotone(model(before), model(after)); };
}

std::optional<Transition> transition_of(const Shape& shape, const Place& from) {
  const auto if_it = [&](Answer answer, Transition transition) {
    return shape.answer == answer ? std::optional(transition) : std::nullopt;
  };
  switch (shape.op) {
    case Op::call: return if_it(Answer::ok, Transition::call);
    case Op::reserve: return if_it(Answer::won, Transition::reserve);
    case Op::retire: return if_it(Answer::won, Transition::retire);
    case Op::tidy: return if_it(Answer::won, Transition::tidy);
    case Op::give_up: return Transition::give_up;
    case Op::leave: return Transition::leave;
    case Op::die: return Transition::die;
    case Op::shut_down: return if_it(Answer::moved, Transition::shut_down);
    case Op::stop: return if_it(Answer::moved, Transition::stop);
    case Op::terminate: return if_it(Answer::moved, Transition::terminate);
    case Op::offer:
      return shape.answer == Answer::handed ? Transition::hand_off
                                            : if_it(Answer::queued, Transition::enqueue);
    case Op::remove_task:
      return if_it(Answer::found,
                   from.has(mark::offering) ? Transition::withdraw : Transition::remove);
    case Op::remove_head: return if_it(Answer::found, Transition::remove);
    case Op::take:
    case Op::take_timed: return if_it(Answer::found, Transition::take);
    case Op::begin: return from.has_task() ? Transition::start_with_task : Transition::start;
    case Op::finish: return Transition::finish;
    case Op::reject_task:
    case Op::fail_task:
    case Op::hand_back_task:
    case Op::fail_head:
    case Op::hand_back_head: return Transition::drop;
    default: return std::nullopt;
  }
}

/// A step is one transition or none. If it shows the thread that the queue is safe, the thread also
/// settles, as it does in the checker.
StepFormula is_a_transition(Counting& counting) {
  counting.marked("that saw it empty after shutdown", mark::saw_empty);
  StepMeaning& sizes = counting.places.meaning;
  return [&sizes, model = as_model(counting)](const Counts& before, const Counts& after,
                                              const Shape& shape, Place from) {
    Model state = model(before);
    const Model wanted = model(after);
    z3::expr allowed = sizes.z3.bool_val(true);
    const auto when = [&](const z3::expr& guard) { allowed = allowed && guard; };
    if (const auto transition = transition_of(shape, from)) {
      const z3::expr seen = shape.op == Op::reserve ? sizes.max
                            : shape.op == Op::retire
                                ? sizes.minimum
                                : sizes.z3.int_val(from.has(mark::saw_empty) ? 0 : 1);
      model::apply(*transition, state, seen, when);
    }
    if ((state.offering - wanted.offering == 1).simplify().is_true())
      model::apply(Transition::settle_offer, state, sizes.max, when);
    if ((state.owing - wanted.owing == 1).simplify().is_true())
      model::apply(Transition::settle, state, sizes.max, when);
    for (std::size_t i = 0; i < model::field_names.size(); ++i)
      when(*Model::fields(state)[i] == *Model::fields(wanted)[i]);
    return allowed;
  };
}

/// An invariant, or something that holds of each step.
struct Lemma {
  std::string_view claim;
  Formula (*invariant)(Counting&) = nullptr;
  StepFormula (*of_steps)(Counting&) = nullptr;
};

/// Every later lemma may assume these, in this order.
constexpr std::array<Lemma, 4> basic{{
    {"the count is the slots held, and is within the maximum", slots_add_up},
    {"the run state only advances", nullptr, state_advances},
    {"one thread at a time holds the main lock, and only it uses the set", one_holds_the_lock},
    {"one thread tidies, and no worker is left by then", one_tidies},
}};

constexpr Lemma tasks{"each task is in exactly one place", tasks_add_up};
constexpr Lemma drains{"from STOP on, someone will take out each queued task", someone_drains};
constexpr Lemma answers{"a queued task has a slot, or a thread that answers for it",
                        someone_answers};
constexpr Lemma transitions{"each step is a transition of the model", nullptr, is_a_transition};
constexpr std::array<Lemma, 4> ending{{
    {"in SHUTDOWN with no work or worker, someone will tidy", someone_tidies<model::shutdown>},
    {"in STOP with no worker, someone will tidy", someone_tidies<model::stop>},
    {"in SHUTDOWN with no work, someone will wake a sleeper", someone_wakes<model::shutdown>},
    {"in STOP, someone will wake a sleeper", someone_wakes<model::stop>},
}};

Formula all_of(Counting& counting, std::span<const Lemma> lemmas) {
  std::vector<Formula> formulas;
  for (const Lemma& lemma : lemmas) {
    if (lemma.invariant != nullptr) formulas.push_back(lemma.invariant(counting));
  }
  return [formulas](const Counts& c) {
    z3::expr all = c.late.ctx().bool_val(true);
    for (const Formula& formula : formulas) all = all && formula(c);
    return all;
  };
}

std::optional<std::string> refute_lemma(Places& places, const Lemma& lemma,
                                        std::span<const Lemma> proved) {
  Counting counting(places);
  const Formula given = all_of(counting, proved);
  if (lemma.of_steps != nullptr) return counting.refute_step(given, lemma.of_steps(counting));
  const Formula invariant = lemma.invariant(counting);
  if (auto state = counting.refute_at_start(invariant)) return state;
  return counting.refute_step(
      [&](const Counts& c) { return given(c) && invariant(c); },
      [&](const Counts&, const Counts& after, const Shape&, Place) { return invariant(after); });
}

/// Draws a conclusion about a pool in which no thread can move, except out of a task or by a
/// timeout.
std::optional<std::string> refute_at_rest(
    Places& places, std::vector<Lemma> lemmas,
    const std::function<z3::expr(const Model&, const z3::expr& in_tasks)>& conclusion) {
  Counting counting(places);
  lemmas.insert(lemmas.begin(), basic.begin(), basic.end());
  const Formula given = all_of(counting, lemmas);
  const auto at = [&](const char* name, Op op) {
    return counting.group(name, [&](const Place& p) { return places.op_at(p) == op; });
  };
  const Group in_tasks = at("that are inside a task", Op::run_task);
  const Group locking = at("that wait for the main lock", Op::lock_main);
  const Group asleep =
      counting.group("that are asleep", [&](const Place& p) { return places.is_asleep(p); });
  const Group others =
      counting.group("that have not returned", [](const Place& p) { return !p.has_ended(); });
  const auto model = as_model(counting);
  return counting.refute(
      [&](const Counts& c) {
        return given(c) && c[others] == c[in_tasks] + c[locking] + c[asleep] &&
               (c[locking] == 0 || c.shared.locked == 1) &&
               (c[asleep] == 0 || c.shared.queued == 0);
      },
      [&](const Counts& c) { return conclusion(model(c), c[in_tasks]); });
}

std::vector<Lemma> lemmas_for(Theorem theorem) {
  switch (theorem) {
    case Theorem::one_fate: return {tasks, drains};
    case Theorem::no_stranding: return {drains, answers};
    case Theorem::terminated_at_rest:
      return {drains, answers, ending[0], ending[1], ending[2], ending[3]};
    case Theorem::follows_model: return {transitions};
    default: return {};
  }
}

std::optional<Refutation> refute_conclusion(Places& places, Theorem theorem) {
  const auto at_rest = [&](const char* claim, std::vector<Lemma> lemmas, const auto& conclusion) {
    const auto state = refute_at_rest(places, std::move(lemmas), conclusion);
    return state ? std::optional(Refutation{claim, *state}) : std::nullopt;
  };
  switch (theorem) {
    case Theorem::one_fate:
      return at_rest("at rest, a task with no fate is running, or is queued before STOP",
                     lemmas_for(theorem), [](const Model& s, const z3::expr& in_tasks) {
                       return s.submitted == s.completed + s.dropped + in_tasks + s.queued &&
                              (s.queued == 0 || s.run_state < model::stop);
                     });
    case Theorem::no_stranding:
      return at_rest("at rest, a task is queued only if there are workers and all are in tasks",
                     lemmas_for(theorem), [](const Model& s, const z3::expr& in_tasks) {
                       return s.queued == 0 || (s.count > 0 && in_tasks == s.count);
                     });
    case Theorem::terminated_at_rest:
      // One run state at a time, since each has a watched group of its own.
      for (const int state : {model::shutdown, model::stop, model::tidying}) {
        const std::size_t which = state == model::stop ? 1 : 0;
        auto refutation =
            at_rest("at rest with no task running, a pool that was shut down is TERMINATED",
                    {drains, answers, ending[which], ending[which + 2]},
                    [&](const Model& s, const z3::expr& in_tasks) {
                      return s.run_state != state || in_tasks > 0;
                    });
        if (refutation) return refutation;
      }
      return std::nullopt;
    case Theorem::comes_to_rest:
      if (auto state = refute_measure(places))
        return Refutation{"after a shutdown, every step lowers a measure", std::move(*state)};
      return std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Refutation> Prover::refute(Theorem theorem) {
  // Even these two need each other: `StepMeaning` assumes both of the state before each step.
  const bool needs_two = theorem == Theorem::bounded || theorem == Theorem::monotone;
  std::vector<Lemma> lemmas(basic.begin(), needs_two ? basic.begin() + 2 : basic.end());
  std::ranges::copy(lemmas_for(theorem), std::back_inserter(lemmas));

  for (std::size_t i = 0; i < lemmas.size(); ++i) {
    const auto [known, is_new] = lemmas_.try_emplace(lemmas[i].claim);
    if (is_new) {
      const auto proved = std::span(basic).first(std::min(i, basic.size()));
      if (auto state = refute_lemma(places_, lemmas[i], proved))
        known->second = Refutation{std::string(lemmas[i].claim), std::move(*state)};
    }
    if (known->second) return known->second;
  }
  return refute_conclusion(places_, theorem);
}

}  // namespace lockstep::proof
