// Induction over counts of threads. A formula may speak of the shared state and of how many threads
// are in each of some groups of places, and Z3 checks that every step keeps it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "spec/proof/places.hpp"

namespace lockstep::proof {

using Group = std::size_t;

/// The state of the pool, before or after a step.
struct Counts {
  Shared shared;
  std::vector<z3::expr> threads;  ///< In each group.
  z3::expr late;                  ///< Queued tasks whose callers are `undecided`.
  z3::expr untried;  ///< Threads of the watched group that the main lock's holder has yet to try.

  [[nodiscard]] const z3::expr& operator[](Group group) const { return threads[group]; }
};

using Formula = std::function<z3::expr(const Counts&)>;
/// `from` stands for every place in the same groups.
using StepFormula =
    std::function<z3::expr(const Counts& before, const Counts& after, const Shape&, Place from)>;

class Counting {
 public:
  explicit Counting(Places& graph) : places(graph) {}

  Places& places;

  /// Add every group before the first question. Adding a name again gives the same group.
  Group group(const std::string& name, const std::function<bool(const Place&)>& is_member);
  Group marked(const std::string& name, Marks any_of);
  Group undecided();
  [[nodiscard]] bool contains(Group group, const Place& place) const {
    return (signatures_[places.id(place)] & table::bit(group)) != 0;
  }
  void watch(Group group_to_watch) { watched_ = group_to_watch; }

  // Each gives nothing if the formula holds, and otherwise a state in words.
  std::optional<std::string> refute_at_start(const Formula& formula);
  std::optional<std::string> refute_step(const Formula& given, const StepFormula& formula);
  std::optional<std::string> refute(const Formula& given, const Formula& formula);

 private:
  /// Which groups a place is in. Places with the same signature share one counter.
  using Signature = std::uint64_t;

  Counts add_counters(z3::solver& solver);
  Counts take(const Counts& before, const Step& step, const std::optional<Move>& other,
              z3::solver& solver);
  [[nodiscard]] z3::expr bounds(const Counts& counts) const;
  [[nodiscard]] std::string describe(const Counts& counts, const z3::model& model) const;

  std::vector<std::string> names_;
  std::vector<Signature> signatures_ = std::vector<Signature>(places.places.size());
  std::map<Signature, z3::expr> counters_;
  std::optional<Group> undecided_;
  std::optional<Group> watched_;
};

}  // namespace lockstep::proof
