#include "explore/execution/faults.hpp"

#include <optional>

#include "explore/execution/story.hpp"

namespace lockstep::explore {
namespace {

/// The schedule picks which chance is taken, and not whether each one is. So a token stays short,
/// and a late chance is as likely as an early one.
struct Faults {
  std::array<std::optional<std::size_t>, fault_names.size()> chances_left;  ///< 0 is never.
};

std::size_t pick_a_chance() {
  constexpr std::size_t magnitudes = 7;
  const std::size_t magnitude = scheduler().pick(magnitudes);
  // Always two picks, so that shrinking one fault away leaves the later picks in their places.
  const std::size_t chance = scheduler().pick(std::size_t{2} << (magnitude * magnitude / 3));
  return magnitude == 0 ? 0 : chance + 1;
}

bool is_at_picked_chance(Fault fault) {
  auto& left = of_execution<Faults>().chances_left[static_cast<std::size_t>(fault)];
  if (!left) left = pick_a_chance();
  if (*left == 0) return false;
  if (--*left != 0) return false;
  left.reset();
  return true;
}

}  // namespace

bool is_chosen(Fault fault) {
  // A count of chances would make every step that has one depend on all the others.
  if (!(scheduler().is_systematic() ? scheduler().pick_seldom() : is_at_picked_chance(fault)))
    return false;
  constexpr std::array texts{"FAULT: only part is moved", "FAULT: EINTR",
                             "FAULT: the connection is reset", "FAULT: a thread cannot start",
                             "FAULT: an allocation fails"};
  show_fault(texts[static_cast<std::size_t>(fault)]);
  return true;
}

}  // namespace lockstep::explore
