// After a shutdown, every run ends once calls stop coming. Each step lowers the first of these that
// it changes, and none can go below zero:
//
//   1. the run states still to come;
//   2. two for each thread that may yet offer a task, and one for each queued task;
//   3. the sum of the threads' *weights*;
//   4. the threads whose reading of the word is out of date, the interrupts that are set, and two
//      for each listed worker that is yet to be tried;
//   5. the sum of the threads' *distances*.
//
// Weights and distances are longest paths, worked out afresh for each run state with an empty and a
// non-empty queue. Z3 then checks every step against them.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/model.hpp"
#include "spec/proof/theorems.hpp"

namespace lockstep::proof {
namespace {

using table::Answer;
using table::Op;
using Numbers = std::vector<std::int64_t>;

/// For each place, 1 if a thread there may yet offer a task.
Numbers may_offer(const Places& graph) {
  Numbers offers(graph.places.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Step& step : graph.steps) {
      if (!step.move.from || offers[*step.move.from] != 0) continue;
      if (graph.shapes[step.shape].op != Op::offer && offers[step.move.to] == 0) continue;
      offers[*step.move.from] = 1;
      changed = true;
    }
  }
  return offers;
}

/// How much a step can add to the sum of `numbers` over all threads.
class Change {
 public:
  Change(const Places& graph, const Numbers& numbers) : numbers_(numbers) {
    for (const Target target : {Target::waiting, Target::idle, Target::begun}) {
      for (const Move& move : graph.targets(target))
        most_[target] = std::max(most_[target], of(move));
    }
  }

  std::int64_t by(const Step& step) {
    return of(step.move) + (step.child ? numbers_[*step.child] : 0) + most_[step.target];
  }

 private:
  [[nodiscard]] std::int64_t of(const Move& move) const {
    return numbers_[move.to] - (move.from ? numbers_[*move.from] : 0);
  }

  const Numbers& numbers_;
  std::map<Target, std::int64_t> most_;
};

/// What a step does to the fourth part, apart from interrupts.
enum class Fourth : std::uint8_t { nothing, one_less, two_less, any_rise };

Fourth fourth_of(const Shape& shape) {
  if (shape.answer == Answer::lost) return Fourth::one_less;  // It reads the word again.
  if (shape.op == Op::interrupt_idle || shape.op == Op::interrupt_begun)
    return shape.answer == Answer::none_left ? Fourth::nothing : Fourth::two_less;
  const bool writes_word = shape.answer == Answer::won || shape.answer == Answer::moved ||
                           shape.op == Op::give_up || shape.op == Op::leave ||
                           shape.op == Op::die || shape.op == Op::add_one;
  return writes_word || shape.op == Op::list_workers ? Fourth::any_rise : Fourth::nothing;
}

class Measure {
 public:
  explicit Measure(Places& graph) : graph_(graph), offers_(may_offer(graph)) {
    for (const Place& place : graph.places) interrupts_.push_back(place.has(mark::interrupted));
  }

  std::optional<std::string> refute(int state, bool is_empty) {
    const Shared& before = graph_.meaning.before;
    const z3::expr phase =
        before.state == state && (is_empty ? before.queued == 0 : before.queued > 0);
    const std::string heading =
        fmt::format("In {} with {} queue, ", table::state_names[std::size_t(state)],
                    is_empty ? "an empty" : "a non-empty");
    std::vector<bool> stays;
    stays.reserve(graph_.effects.size());
    for (const Effect& effect : graph_.effects) {
      stays.push_back(graph_.meaning.is_possible(phase && effect.allowed &&
                                                 effect.after.state == state &&
                                                 effect.after.queued == before.queued));
    }
    if (const Step* step = find_longest_paths(stays))
      return heading + "this may be repeated for ever: " + graph_.describe(*step);
    if (const Step* step = find_step_that_does_not_fall(phase))
      return heading + "the measure does not fall when " + graph_.describe(*step);
    return std::nullopt;
  }

 private:
  /// The most that a step adds to the fourth part, or 1 if that has no limit.
  static std::int64_t fourth_change(const Shape& shape, std::int64_t interrupts) {
    switch (fourth_of(shape)) {
      case Fourth::one_less: return interrupts - 1;
      case Fourth::two_less: return interrupts - 2;
      case Fourth::any_rise: return 1;
      default: return interrupts;
    }
  }

  /// Gives a step on a cycle, if there is one.
  const Step* find_longest_paths(const std::vector<bool>& stays) {
    Change offers(graph_, offers_);
    Change interrupts(graph_, interrupts_);
    std::vector<std::pair<const Step*, std::int64_t>> edges;
    for (const Step& step : graph_.steps) {
      if (!step.move.from || !stays[step.shape] || offers.by(step) < 0) continue;
      edges.emplace_back(&step, fourth_change(graph_.shapes[step.shape], interrupts.by(step)));
    }
    // Later places first, so that a path is usually followed to its start in one round.
    std::ranges::reverse(edges);
    weights_ = distances_ = Numbers(graph_.places.size());
    const Step* last = nullptr;
    for (int round = 0; round < most_rounds; ++round) {
      bool changed = false;
      const auto raise = [&](std::int64_t& number, std::int64_t least) {
        if (number >= least || least > most_weight) return false;
        number = least;
        return changed = true;
      };
      for (const auto& [step, fourth] : edges) {
        const PlaceId from = step->move.from.value_or(0);
        const std::int64_t child = step->child ? weights_[*step->child] : 0;
        const bool must_fall = fourth > 0 || step->child;
        const std::int64_t weight = weights_[step->move.to] + child + (must_fall ? 1 : 0);
        if (raise(weights_[from], weight) && must_fall) last = step;
        if (fourth == 0 && !must_fall && raise(distances_[from], distances_[step->move.to] + 1))
          last = step;
      }
      for (const Move& move : graph_.targets(Target::begun))
        raise(weights_[move.from.value_or(0)], weights_[move.to]);
      if (!changed) return nullptr;
    }
    return last;
  }

  const Step* find_step_that_does_not_fall(const z3::expr& phase) {
    std::array changes{Change(graph_, offers_), Change(graph_, weights_),
                       Change(graph_, interrupts_), Change(graph_, distances_)};
    const auto sign = [](std::int64_t n) {
      return static_cast<int>(std::clamp<std::int64_t>(n, -1, 1));
    };
    const Shared& before = graph_.meaning.before;
    std::set<std::array<int, 5>> asked;
    for (const Step& step : graph_.steps) {
      if (!step.move.from) continue;
      const int offers = static_cast<int>(changes[0].by(step));
      const std::array later{sign(changes[1].by(step)),
                             sign(fourth_change(graph_.shapes[step.shape], changes[2].by(step))),
                             sign(changes[3].by(step))};
      if (!asked.insert({int(step.shape), offers, later[0], later[1], later[2]}).second) continue;

      const Effect& effect = graph_.effects[step.shape];
      const z3::expr second = effect.after.queued - before.queued + (2 * offers);
      const bool later_parts_fall = later < std::array{0, 0, 0};
      // The second part is the same only if the queue is, so the weights are still this phase's.
      const z3::expr falls = effect.after.state > before.state ||
                             (effect.after.state == before.state &&
                              (second < 0 || (second == 0 && effect.after.queued == before.queued &&
                                              later_parts_fall)));
      if (graph_.meaning.is_possible(phase && effect.allowed && !falls)) return &step;
    }
    return nullptr;
  }

  static constexpr int most_rounds = 200;
  static constexpr std::int64_t most_weight = std::int64_t{1} << 60U;

  Places& graph_;
  const Numbers offers_;
  Numbers interrupts_;
  Numbers weights_;
  Numbers distances_;
};

}  // namespace

std::optional<std::string> refute_measure(Places& places) {
  Measure measure(places);
  for (int state = model::shutdown; state <= model::terminated; ++state) {
    for (const bool is_empty : {true, false}) {
      if (auto refutation = measure.refute(state, is_empty)) return refutation;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::proof
