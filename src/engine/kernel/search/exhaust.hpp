// The exhaustive search, on the driver's rounds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "driver.hpp"

namespace lockstep::detail::kernel {

template <class Result>
class ExhaustibleSubject : public Subject<Result> {
 public:
  /// Like `run`, for one branch of the search.
  virtual void run_branch(Strategy& strategy, Result& batch) = 0;
  /// Whether what it has learnt changes the steps of its runs, which spoils the search.
  [[nodiscard]] virtual bool must_start_again() const { return false; }
};

/// One exhaustive search within one set of bounds.
template <class Result>
class Exhaustion {
 public:
  Exhaustion(ExhaustibleSubject<Result>& subject, const Plan& plan, const Bounds& bounds)
      : subject_(subject), plan_(plan), tree_(bounds, plan.jobs) {}

  /// Ends when no branch is left, a run fails, or the count or the time runs out.
  Result search() {
    Result total;
    if (plan_.shards > 1) {
      tree_.take_shard(runs_into(total, plan_), plan_.shard, plan_.shards);
      subject_.learn(total);
    }
    // Early rounds are short, so that every lane soon has work.
    constexpr std::uint64_t most_runs_in_a_lane = 2048;
    std::size_t lanes = tree_.deal();
    for (std::uint64_t runs = 1; lanes > 0 && may_go_on(total); lanes = tree_.deal()) {
      const std::uint64_t left = plan_.schedules.value_or(unlimited) - total.schedules;
      run_lanes(std::min<std::uint64_t>(lanes, left),
                std::clamp<std::uint64_t>(left / lanes, 1, runs), total);
      runs = std::min(2 * runs, most_runs_in_a_lane);
    }
    total.doubts = tree_.doubts();
    total.finished = total.finished && lanes == 0 && !total.doubts.has_diverged;
    total.executions = tree_.executions();
    total.states = tree_.states();
    return total;
  }

  /// Of the runs that are left, from at most `runs` that do not count.
  [[nodiscard]] double estimate(std::uint64_t runs, const Budget& budget) const {
    Result unused;
    const Plan plan{.budget = budget};
    return tree_.estimate(runs, runs_into(unused, plan));
  }

 private:
  [[nodiscard]] bool may_go_on(const Result& total) const {
    return !total.failing && total.finished && !subject_.must_start_again() &&
           total.schedules < plan_.schedules.value_or(unlimited);
  }

  [[nodiscard]] Tree::Run runs_into(Result& batch, const Plan& plan) const {
    return [this, &batch, &plan](Strategy& strategy) -> std::optional<std::uint64_t> {
      if (plan.budget.spent() || batch.schedules >= plan.schedules.value_or(unlimited))
        batch.finished = false;
      if (batch.finished) subject_.run_branch(strategy, batch);
      return batch.failing || !batch.finished ? std::nullopt : std::optional(batch.last_state);
    };
  }

  void run_lanes(std::uint64_t lanes, std::uint64_t runs, Result& total) {
    const bool is_overtaken = static_cast<double>(total.schedules) >= estimate_;
    if (plan_.progress && total.schedules >= (is_overtaken ? 2 : 4) * schedules_at_estimate_) {
      schedules_at_estimate_ = total.schedules;
      estimate_ =
          static_cast<double>(total.schedules) + estimate(total.schedules / 8, plan_.budget);
    }
    Plan round{.budget = plan_.budget, .jobs = plan_.jobs, .least_batches = 0};
    if (plan_.progress)
      round.progress = [&](std::uint64_t done, double) {
        plan_.progress(done, static_cast<double>(done) < estimate_ ? estimate_ : 0);
      };
    const auto work = [&](std::uint64_t lane) {
      Result batch;
      Lane found = tree_.work(lane, runs, runs_into(batch, round));
      batch.lanes.push_back(std::move(found));
      return batch;
    };
    run_round<Result>(subject_, round, 0, lanes, work, total);
    for (Lane& lane : std::exchange(total.lanes, {})) tree_.collect(std::move(lane));
  }

  ExhaustibleSubject<Result>& subject_;
  const Plan& plan_;
  Tree tree_;
  std::uint64_t schedules_at_estimate_ = 256;
  double estimate_ = 0;
};

/// Runs every schedule within `bounds`. If the count or the time runs out, it goes on to searches
/// with 0, 1 and more preemptions, to say how far it is complete. Those searches get the last
/// eighth of the time, or an eighth more than the count, and do not count.
template <class Result>
Result exhaust(ExhaustibleSubject<Result>& subject, const Plan& plan, const Bounds& bounds) {
  Plan main_plan = plan;
  main_plan.budget = plan.budget.part_of_rest(7.0 / 8);
  Exhaustion<Result> whole(subject, main_plan, bounds);
  Result total = whole.search();
  total.complete_to.reset();
  if (total.finished) total.complete_to = bounds.preemptions.value_or(unlimited);
  if (total.finished || total.failing || total.doubts.has_diverged || subject.must_start_again())
    return total;

  total.schedules_left = whole.estimate(total.schedules / 32, plan.budget.part_of_rest(0.25));
  Plan rest = plan;
  rest.progress = {};
  if (rest.schedules) *rest.schedules /= 8;
  Bounds lower = bounds;
  for (std::size_t most = 0; most < bounds.preemptions.value_or(unlimited); ++most) {
    lower.preemptions = most;
    Result found = Exhaustion<Result>(subject, rest, lower).search();
    if (found.failing) {
      total.append(std::move(found));
      break;
    }
    if (!found.finished) break;
    total.complete_to = most;
    total.doubts |= found.doubts;
    if (rest.schedules) *rest.schedules -= found.schedules;
  }
  return total;
}

}  // namespace lockstep::detail::kernel
