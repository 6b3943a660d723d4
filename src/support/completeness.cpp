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
  json["loops_cut"] = search.doubts.has_cut_loops;
}

std::string shortfall(const kernel::Completeness& search) {
  if (search.doubts.has_diverged) {
    return "A run did not go as an earlier one foretold, so threads share something that the "
           "search cannot see, such as the state of a library that is not instrumented. Sample it "
           "instead.";
  }
  return (search.complete_to ? fmt::format("It is complete to {}.", bound_text(search.complete_to))
                             : "It is not complete even to 0 preemptions.") +
         (search.schedules_left > 0
              ? " Roughly " + roughly(search.schedules_left) + " schedules are left."
              : "");
}

std::string warning_on_loops(const kernel::Completeness& search) {
  return search.doubts.has_cut_loops
             ? "a loop that changed nothing shared was taken to be waiting, so "
               "no other thread moved between its later rounds"
             : "";
}

std::string bound_text(std::optional<std::size_t> preemptions) {
  return preemptions ? counted(*preemptions, "preemption") : "no bound on preemptions";
}

std::string progress_unit(double estimate) {
  return estimate > 0 ? "schedules, of roughly " + roughly(estimate) : "schedules";
}

}  // namespace lockstep::check
