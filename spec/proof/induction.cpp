// Proves model/invariants.hpp by induction, for pools and numbers of threads of any size. Z3 is
// given the very functions that run beside the executor, with its terms in place of integers.
#include <fmt/format.h>
#include <z3++.h>

#include <algorithm>
#include <optional>
#include <set>
#include <stdexcept>
#include <utility>

#include "model/invariants.hpp"
#include "spec/proof/claim.hpp"

namespace lockstep::proof {
namespace {

using model::Transition;
using State = model::State<z3::expr>;

constexpr std::size_t transition_count = model::transition_names.size();
constexpr std::array<std::string_view, 5> promises{"bounded", "monotone", "quiet-end", "one-fate",
                                                   "no-stranding"};

/// A planted bug: a transition lacks one of its guards, or forgets to change one field.
struct Fault {
  std::optional<std::size_t> guard{};
  std::optional<std::size_t> field{};
};

struct Step {
  State after;
  z3::expr allowed;
  std::size_t guards = 0;
};

class Induction {
 public:
  Induction() {
    const auto fields = State::fields(before_);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      *fields[i] = z3_.int_const(std::string(model::field_names[i]).c_str());
    }
  }

  std::vector<Claim> run() {
    std::vector<Claim> claims;
    claims.reserve((2 * promises.size()) + 1);
    for (std::size_t promise = 0; promise < promises.size(); ++promise) {
      claims.push_back(prove(promise));
    }
    claims.push_back(every_transition_fires());
    for (std::size_t promise = 0; promise < promises.size(); ++promise) {
      claims.push_back(control(promise));
    }
    return claims;
  }

 private:
  static z3::expr invariant(const State& s) {
    return well_formed(s) && bounded(s) && quiet_end(s) && one_fate(s) && no_stranding(s);
  }

  static z3::expr keeps(std::size_t promise, const State& before, const State& after) {
    return std::array{bounded(after), monotone(before, after), quiet_end(after), one_fate(after),
                      no_stranding(after)}[promise];
  }

  Step step(std::size_t transition, const State& from, const z3::expr& seen, Fault fault = {}) {
    Step step{from, z3_.bool_val(true)};
    model::apply(static_cast<Transition>(transition), step.after, seen, [&](const z3::expr& guard) {
      if (step.guards++ != fault.guard) step.allowed = step.allowed && guard;
    });
    if (fault.field) *State::fields(step.after)[*fault.field] = *State::fields(from)[*fault.field];
    return step;
  }

  bool possible(const z3::expr& formula) {
    solver_.push();
    solver_.add(formula);
    const z3::check_result answer = solver_.check();
    if (answer == z3::unknown) throw std::runtime_error("Z3 gave up: " + solver_.reason_unknown());
    solver_.pop();
    return answer == z3::sat;
  }

  /// Each promise is proved together with well-formedness, which the others lean on.
  Claim prove(std::size_t promise) {
    Claim claim{std::string(promises[promise]), "Z3, induction", "none", "proved", true};
    const auto refute = [&](std::string_view by) {
      claim.result = fmt::format("counterexample at {}", by);
      claim.holds = false;
    };
    const auto holds = [&](const State& before, const State& after) {
      return well_formed(after) && keeps(promise, before, after);
    };
    const State first = model::initial(z3_.int_val(0), before_.capacity, before_.ceiling);
    if (possible(first.capacity >= 0 && first.ceiling >= 1 && !holds(first, first))) {
      refute("the start");
    }
    for (std::size_t transition = 0; transition < transition_count; ++transition) {
      const Step next = step(transition, before_, seen_);
      if (possible(invariant(before_) && next.allowed && !holds(before_, next.after))) {
        refute(model::transition_names[transition]);
      }
    }
    return claim;
  }

  /// From the initial state, and not merely from one that the invariant admits.
  static Claim every_transition_fires() {
    using Plain = model::State<std::int64_t>;
    std::set<std::size_t> fired;
    std::vector<Plain> states{model::initial<std::int64_t>(0, 1, 1)};
    for (int depth = 0; depth < 5; ++depth) {
      for (const Plain& from : std::exchange(states, {})) {
        for (std::size_t move = 0; move < 3 * transition_count; ++move) {
          Plain to = from;
          bool allowed = true;
          model::apply(static_cast<Transition>(move / 3), to, static_cast<std::int64_t>(move % 3),
                       [&](bool guard) { allowed = allowed && guard; });
          if (!allowed) continue;
          fired.insert(move / 3);
          states.push_back(to);
        }
      }
    }
    return {"(not vacuous)", "model, search", "paths of up to 5 steps",
            fmt::format("{} of {} transitions fire", fired.size(), transition_count),
            fired.size() == transition_count};
  }

  /// Plants every fault in turn, and counts those for which Z3 finds a counterexample.
  Claim control(std::size_t promise) {
    std::vector<std::string> caught;
    const auto plant = [&](std::size_t transition, Fault fault, const std::string& what) {
      const Step next = step(transition, before_, seen_, fault);
      if (possible(invariant(before_) && next.allowed && !keeps(promise, before_, next.after))) {
        caught.push_back(fmt::format("{} without {}", model::transition_names[transition], what));
      }
    };
    for (std::size_t transition = 0; transition < transition_count; ++transition) {
      for (std::size_t guard = 0; guard < step(transition, before_, seen_).guards; ++guard) {
        plant(transition, {.guard = guard}, fmt::format("guard {}", guard + 1));
      }
    }
    for (std::size_t transition = 0; transition < transition_count; ++transition) {
      for (std::size_t field = 0; field < model::field_names.size(); ++field) {
        plant(transition, {.field = field},
              fmt::format("its change to {}", model::field_names[field]));
      }
    }
    return {std::string(promises[promise]), "Z3, control",
            caught.empty() ? "every planted fault" : caught.front(),
            fmt::format("refuted, as are {} faults in all", caught.size()), !caught.empty()};
  }

  z3::context z3_;
  z3::solver solver_{z3_};
  z3::expr seen_ = z3_.int_const("seen");
  State before_ = model::initial(seen_, seen_, seen_);
};

}  // namespace

std::vector<Claim> prove_by_induction() { return Induction().run(); }

}  // namespace lockstep::proof
