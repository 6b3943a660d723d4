#include "spec/proof/counting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace lockstep::proof {

using table::Answer;
using table::bit;
using table::Op;

Group Counting::group(const std::string& name, const std::function<bool(const Place&)>& is_member) {
  const auto index = static_cast<Group>(std::ranges::find(names_, name) - names_.begin());
  if (index < names_.size()) return index;
  names_.push_back(name);
  for (PlaceId id = 0; id < signatures_.size(); ++id) {
    if (is_member(places.places[id])) signatures_[id] |= bit(index);
  }
  return index;
}

Group Counting::marked(const std::string& name, Marks any_of) {
  return group(name, [=](const Place& place) { return place.has(any_of); });
}

Group Counting::undecided() {
  return undecided_.emplace(marked("undecided about a queued task", mark::undecided));
}

Counts Counting::add_counters(z3::solver& solver) {
  z3::context& z3 = places.meaning.z3;
  Counts counts{places.meaning.before, {}, z3.int_const("late"), z3.int_const("untried")};
  for (const Signature signature : signatures_) {
    if (counters_.contains(signature)) continue;
    counters_.emplace(signature, z3.int_const(fmt::format("at {}", signature).c_str()));
  }
  for (const auto& [signature, counter] : counters_) solver.add(counter >= 0);
  for (Group index = 0; index < names_.size(); ++index) {
    z3::expr_vector members(z3);
    members.push_back(z3.int_val(0));
    for (const auto& [signature, counter] : counters_) {
      if ((signature & bit(index)) != 0) members.push_back(counter);
    }
    counts.threads.push_back(z3.int_const(fmt::format("group {}", index).c_str()));
    solver.add(counts.threads.back() == z3::sum(members));
  }
  solver.add(places.meaning.valid_sizes() && bounds(counts));
  return counts;
}

/// These hold by the meaning of `late` and `untried`.
z3::expr Counting::bounds(const Counts& c) const {
  z3::expr all = c.late >= 0 && c.untried >= 0;
  if (undecided_) all = all && c.late <= c.shared.queued && c.late <= c[*undecided_];
  if (watched_) all = all && c.untried <= c[*watched_];
  return all;
}

/// Tells `solver` that the step can be taken, and gives the state after it.
Counts Counting::take(const Counts& before, const Step& step, const std::optional<Move>& other,
                      z3::solver& solver) {
  const Shape& shape = places.shapes[step.shape];
  z3::context& z3 = places.meaning.z3;
  Counts after{places.effects[step.shape].after, before.threads, before.late, before.untried};
  solver.add(places.effects[step.shape].allowed);

  std::vector<Move> moves{step.move};
  if (step.child) moves.push_back({{}, *step.child});
  if (other) moves.push_back(*other);
  const auto is_in = [&](std::optional<PlaceId> id, std::optional<Group> group) {
    return id && group && (signatures_[*id] & bit(*group)) != 0 ? 1 : 0;
  };
  std::map<Signature, int> needed;
  for (const Move& move : moves) {
    if (move.from) ++needed[signatures_[*move.from]];
    for (Group group = 0; group < names_.size(); ++group) {
      const int change = is_in(move.to, group) - is_in(move.from, group);
      if (change != 0) after.threads[group] = after.threads[group] + change;
    }
  }
  for (const auto& [signature, threads] : needed) solver.add(counters_.at(signature) >= threads);

  // The counts do not say which task or thread a step is about, so it may be any.
  int choices = 0;
  const auto zero_or_one = [&] {
    z3::expr choice = z3.int_const(fmt::format("choice {}", ++choices).c_str());
    solver.add(choice >= 0 && choice <= 1);
    return choice;
  };
  if (undecided_) {
    const int change = is_in(step.move.to, undecided_) - is_in(step.move.from, undecided_);
    const bool found = shape.answer == Answer::found;
    if (change < 0 && shape.op == Op::remove_task) {
      after.late = before.late - (found ? 1 : 0);
    } else if (change < 0 || found) {
      after.late = before.late - zero_or_one();
    } else {
      after.late = before.late + change;
    }
  }
  if (watched_) {
    const bool tries = shape.op == Op::interrupt_idle;
    if (tries && other) {
      after.untried = after.untried - is_in(other->from, watched_);
      moves.pop_back();
    }
    for (const Move& move : moves) {
      const int change = is_in(move.to, watched_) - is_in(move.from, watched_);
      if (change != 0) after.untried = after.untried + (change * zero_or_one());
    }
    if (tries && !other) solver.add(before.untried == 0);
    if (shape.op == Op::list_workers) after.untried = after[*watched_];
  }
  solver.add(bounds(after));
  return after;
}

std::optional<std::string> Counting::refute_step(const Formula& given, const StepFormula& formula) {
  z3::solver solver(places.meaning.z3, z3::solver::simple());
  const Counts before = add_counters(solver);
  solver.add(given(before));

  const auto signature = [&](std::optional<PlaceId> id) {
    return id ? signatures_[*id] : ~Signature();
  };
  std::map<Target, std::map<std::pair<Signature, Signature>, std::optional<Move>>> others{
      {Target::none, {{{}, std::nullopt}}}};
  std::set<std::array<Signature, 5>> asked;
  for (const Step& step : places.steps) {
    const std::array key{Signature(step.shape), signature(step.move.from), signature(step.move.to),
                         signature(step.child), Signature(step.target)};
    if (!asked.insert(key).second) continue;
    // Every formula here holds of a step that changes nothing in it.
    if (key[1] == key[2] && !step.child && step.target == Target::none &&
        is_read_only(places.shapes[step.shape])) {
      continue;
    }
    if (!others.contains(step.target)) {
      for (const Move& move : places.targets(step.target))
        others[step.target].try_emplace({signature(move.from), signature(move.to)}, move);
    }
    const Place from = step.move.from ? places.places[*step.move.from] : Place();
    for (const auto& [signatures, other] : others[step.target]) {
      solver.push();
      const Counts after = take(before, step, other, solver);
      solver.add(!formula(before, after, places.shapes[step.shape], from));
      if (is_satisfiable(solver)) {
        return fmt::format("{}\nThen {}", describe(before, solver.get_model()),
                           places.describe(step));
      }
      solver.pop();
    }
  }
  return std::nullopt;
}

std::optional<std::string> Counting::refute(const Formula& given, const Formula& formula) {
  z3::solver solver(places.meaning.z3, z3::solver::simple());
  const Counts counts = add_counters(solver);
  solver.add(given(counts));
  if (!is_satisfiable(solver)) return "What is assumed cannot hold, so it would prove anything.";
  solver.add(!formula(counts));
  if (is_satisfiable(solver)) return describe(counts, solver.get_model());
  return std::nullopt;
}

std::optional<std::string> Counting::refute_at_start(const Formula& formula) {
  const auto is_new = [](const Counts& c) {
    const Shared& s = c.shared;
    z3::expr all = s.state == model::running && s.count == 0 && s.queued == 0 && s.locked == 0 &&
                   s.submitted == 0 && s.completed == 0 && s.dropped == 0;
    for (const z3::expr& threads : c.threads) all = all && threads == 0;
    return all;
  };
  return refute(is_new, formula);
}

std::string Counting::describe(const Counts& counts, const z3::model& model) const {
  const auto value = [&](const z3::expr& term) {
    return model.eval(term, true).get_numeral_int64();
  };
  const StepMeaning& sizes = places.meaning;
  const auto state = static_cast<std::size_t>(value(counts.shared.state));
  std::string text = fmt::format(
      "With core {}, max {} and capacity {}, the pool is {} with count {} and {} queued.",
      value(sizes.core), value(sizes.max), value(sizes.capacity),
      state < table::state_names.size() ? table::state_names[state] : "in no run state",
      value(counts.shared.count), value(counts.shared.queued));
  for (Group group = 0; group < names_.size(); ++group) {
    if (const auto threads = value(counts[group]))
      text += fmt::format("\n  Threads {}: {}", names_[group], threads);
  }
  return text;
}

}  // namespace lockstep::proof
