#include "support/completeness.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"

namespace lockstep::check {
namespace {

std::string roughly(double count) {
  return count < 1e6 ? fmt::format("{:.0f}", count) : fmt::format("{:.0e}", count);
}

}  // namespace

void add_completeness(Json& json, const kernel::Completeness& search) {
  json.update({{"finished", search.finished}, {"executions", search.executions}});
  if (!search.finished && search.complete_to) json["complete_to_preemptions"] = *search.complete_to;
  if (search.schedules_left > 0)
    json["estimated_schedules_left"] = std::min(search.schedules_left, 1e300);
  json["loops_cut"] = search.doubts.cut_by(kernel::Bound::rounds).has_value();
  json["bounds_reached"] = Json::array();
  for (const kernel::Bound bound : kernel::all_bounds) {
    if (search.doubts.cut_by(bound))
      json["bounds_reached"].push_back(bound_names[static_cast<std::size_t>(bound)]);
  }
}

std::string shortfall(const kernel::Completeness& search) {
  if (search.doubts.has_diverged) {
    return "A run did not go as an earlier one foretold, so threads share something that the "
           "search cannot see, such as the state of a library that is not instrumented. Sample it "
           "instead.";
  }
  if (search.doubts.has_cuts() && search.schedules_left == 0) {
    return search.doubts.cut_by(kernel::Bound::rounds)
               ? "It ran the later rounds of a loop with no other thread between them."
               : "It reached its bound on timeouts that fire while a thread could move.";
  }
  return (search.complete_to ? fmt::format("It is complete to {}.", bound_text(search.complete_to))
                             : "It is not complete even to 0 preemptions.") +
         (search.schedules_left > 0
              ? " Roughly " + roughly(search.schedules_left) + " schedules are left."
              : "");
}

std::string cut_text(kernel::Bound bound, std::size_t most) {
  switch (bound) {
    case kernel::Bound::rounds: return counted(most, "round") + " of a loop beside other threads";
    case kernel::Bound::spurious_wakes: return counted(most, "spurious wake-up");
    case kernel::Bound::early_timeouts: return counted(most, "early timeout");
    default:
      return counted(most, "failing call") + (most == 1 ? " or weak swap" : " or weak swaps");
  }
}

std::string bound_text(std::optional<std::size_t> preemptions) {
  return preemptions ? counted(*preemptions, "preemption") : "no bound on preemptions";
}

std::string progress_unit(double estimate) {
  return estimate > 0 ? "schedules, of roughly " + roughly(estimate) : "schedules";
}

}  // namespace lockstep::check
