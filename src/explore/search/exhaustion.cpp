// The exhaustive search of one program or scenario, in passes. A bound that took effect in one pass
// is wider in the next.
#include <fmt/format.h>

#include <algorithm>

#include "explore/host/forked.hpp"
#include "explore/search/search.hpp"

namespace lockstep::explore {
namespace {

using kernel::Bound;

/// A pass takes many times as long as the one before, so none follows a longer one than this.
constexpr std::uint64_t most_schedules_before_wider_pass = 20'000;

/// Those that took effect, and that the user did not ask for.
std::vector<Bound> own_cuts(const Batch& pass, const Settings& settings) {
  std::vector<Bound> cuts;
  std::ranges::copy_if(kernel::all_bounds, std::back_inserter(cuts), [&](Bound bound) {
    return pass.doubts.cut_by(bound) && !settings.given_bounds.contains(bound);
  });
  return cuts;
}

/// False if there is nothing to widen, or one is at its widest.
bool widen(kernel::Bounds& bounds, const std::vector<Bound>& cuts) {
  const auto is_widest = [&](Bound bound) {
    return bounds.of(bound) >= (bound == Bound::rounds ? 192U : 4U);
  };
  if (cuts.empty() || std::ranges::any_of(cuts, is_widest)) return false;
  for (const Bound bound : cuts) bounds.of(bound) += bound == Bound::rounds ? bounds.rounds : 1;
  return true;
}

}  // namespace

/// It starts again whenever a run shows that the program's steps must change.
Batch Search::run_pass(const kernel::Bounds& bounds, std::uint64_t& schedules) {
  Batch total;
  do {
    has_new_steps_ = false;
    kernel::Plan plan = plan_;
    if (plan.schedules) *plan.schedules -= std::min(*plan.schedules, schedules);
    total = kernel::exhaust<Batch>(*this, plan, bounds);
  } while (!total.failing && has_new_steps_ && plan_.shards == 1);
  if (has_new_steps_ && !total.failing) {
    throw CannotFinish(
        "the search met a race, a spin, a stale load or atomics of mixed sizes that change its "
        "steps, which other shards cannot know of. Search without shards");
  }
  schedules += total.schedules;
  return total;
}

/// Names the first bound that took effect, with the stack of a thread where it did.
kernel::Failure Search::failure_for_cut(const kernel::Bounds& bounds, const Batch& pass) {
  const std::vector<Bound> cuts = own_cuts(pass, settings_);
  const Bound bound = cuts.front();
  const Counts counts = counts_;
  std::uint64_t unused = 0;
  stops_at_place_ = pass.doubts.cut_by(bound);
  const std::string where = run_pass(bounds, unused).failure.message;
  stops_at_place_.reset();
  counts_ = counts;
  std::string option;
  for (const Bound one : kernel::all_bounds) {
    if (!pass.doubts.cut_by(one)) continue;
    option += fmt::format("{}{}={}", option.empty() ? "" : ",",
                          check::bound_names[static_cast<std::size_t>(one)], bounds.of(one));
  }
  return {std::string(unfinished),
          fmt::format(
              "the search has not passed, since it tried no more than {}{}\n"
              "No execution within its bounds fails. To ask for just those, give --bounds {}.\n",
              check::cut_text(bound, bounds.of(bound)), where.empty() ? "\n" : where, option)};
}

Batch Search::exhaust() {
  // The search keeps some tens of bytes for each step of a run.
  constexpr std::size_t most_steps_in_a_branch = 2'000'000;
  most_steps_ = settings_.max_steps.value_or(most_steps_in_a_branch);
  kernel::Bounds bounds = settings_.bounds;
  bounds.clock = clock_;
  const std::uint64_t earlier_schedules = counts_.schedules;
  std::uint64_t schedules = 0;
  const auto has_ended_well = [](const Batch& pass) { return pass.finished && !pass.failing; };
  Batch total = run_pass(bounds, schedules);
  // Shards with different bounds would not divide one search.
  while (has_ended_well(total) && plan_.shards == 1 &&
         total.schedules <= most_schedules_before_wider_pass &&
         widen(bounds, own_cuts(total, settings_)))
    total = run_pass(bounds, schedules);
  // Its runs differ only in their addresses, so they are no new executions.
  if (has_ended_well(total) && own_cuts(total, settings_).empty() &&
      ((counts_.met & met_own_freed_block) != 0 || plan_.shards > 1)) {
    const unsigned precautions =
        std::exchange(options_.precautions, options_.precautions | reuses_blocks);
    Batch with_reuse = run_pass(bounds, schedules);
    options_.precautions = precautions;
    with_reuse.executions = total.executions;
    with_reuse.doubts |= total.doubts;
    total = std::move(with_reuse);
  }
  if (has_ended_well(total) && !own_cuts(total, settings_).empty()) {
    total.failure = failure_for_cut(bounds, total);
    total.finished = false;
    total.complete_to.reset();
  }
  counts_.schedules = earlier_schedules + schedules;
  counts_.completeness += total.completeness();
  return total;
}

}  // namespace lockstep::explore
