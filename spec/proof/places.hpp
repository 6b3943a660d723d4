// Every place that one thread can be in, and every step between places. There are finitely many, so
// the state of any number of threads is the shared state and a count of the threads in each place.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spec/proof/step_meaning.hpp"

namespace lockstep::proof {

struct Place {
  table::NodeId node = table::returned;
  table::Bits flags = 0;
  Reading reading{};
  Marks marks = 0;
  auto operator<=>(const Place&) const = default;

  [[nodiscard]] bool has(Marks any_of) const { return (marks & any_of) != 0; }
  [[nodiscard]] bool has_task() const { return (flags & table::task) != 0; }
  [[nodiscard]] bool has_ended() const { return node < 0; }
};

using PlaceId = std::size_t;

/// One thread's change of place. A thread that is new has no `from`.
struct Move {
  std::optional<PlaceId> from;
  PlaceId to = 0;
};

/// The other thread that a step acts on.
enum class Target : std::uint8_t { none, waiting, idle, begun, busy, born };

struct Step {
  std::size_t shape = 0;
  Move move;
  std::optional<PlaceId> child{};
  Target target = Target::none;
};

class Places {
 public:
  explicit Places(const table::Table& algorithm);

  const table::Table& table;
  StepMeaning meaning;
  std::vector<Place> places;
  std::vector<Step> steps;
  std::vector<Shape> shapes;
  std::vector<Effect> effects;  ///< Of each shape.

  /// What becomes of each thread that a step with this target may act on.
  [[nodiscard]] const std::vector<Move>& targets(Target target) const {
    return targets_[static_cast<std::size_t>(target)];
  }
  [[nodiscard]] PlaceId id(const Place& place) const { return ids_.at(place); }
  /// `none` for a thread that has ended.
  [[nodiscard]] table::Op op_at(const Place& place) const;
  /// It waits for a task, and only a task or a timeout can wake it.
  [[nodiscard]] bool is_asleep(const Place& place) const;
  [[nodiscard]] std::string describe(const Step& step) const;

 private:
  PlaceId id_of(Place place);
  void add_as_target(PlaceId id);
  void add_steps(PlaceId from, table::Answer answer);
  void add_step(PlaceId from, std::size_t shape);
  const std::vector<std::size_t>& possible_shapes(const Shape& shape, table::Bits to_decide);
  static Marks marks_after(const Place& place, const Shape& shape);

  std::map<Place, PlaceId> ids_;
  std::map<std::pair<Shape, table::Bits>, std::vector<std::size_t>> possible_;
  std::array<std::vector<Move>, 6> targets_;
};

}  // namespace lockstep::proof
