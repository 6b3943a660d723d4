#include "explore/search/witness.hpp"

#include <algorithm>

#include "engine/kernel/strategies/replay.hpp"
#include "explore/report/causes.hpp"

namespace lockstep::explore {
namespace {

class WatchedReplay final : public kernel::Strategy {
 public:
  WatchedReplay(const kernel::Schedule& schedule, bool picks_usual_once_held)
      : replay_(schedule), picks_usual_once_held_(picks_usual_once_held) {
    clock = schedule.clock;
    is_systematic = schedule.is_systematic;
    reads_state = false;
  }

  std::size_t next(const kernel::Choice& choice) override { return replay_.next(choice); }
  std::size_t pick(std::size_t options) override {
    return picks_usual_once_held_ && execution.watch->is_holding ? 0 : replay_.pick(options);
  }

 private:
  kernel::Replay replay_;
  bool picks_usual_once_held_;
};

kernel::Outcome repeat(const FailingRun& failing, Evidence evidence, Watch* watch, Story* story) {
  WatchedReplay strategy(failing.outcome.exact.schedule, evidence.picks_usual);
  if (story != nullptr) story->steps_in_all = failing.outcome.steps;
  return run_program(*failing.entry, strategy,
                     {.options = &failing.options,
                      .most_steps = failing.most_steps,
                      .story = story,
                      .watch = watch});
}

Watch watch_for(const Suspect& suspect, Evidence evidence) {
  const bool holds = evidence.is == Evidence::Is::side_by_side;
  return {suspect, holds ? Watch::Purpose::hold : Watch::Purpose::show, evidence.repeat};
}

/// The repeats of the earlier access at which to hold its thread, besides the first. A lock that we
/// cannot see may be held at some of them and not at others.
std::vector<std::size_t> later_repeats(std::size_t repeats, Effort effort) {
  constexpr std::size_t some = 12;
  std::set<std::size_t> chosen;
  for (std::size_t i = 0; i < std::min(some, repeats); ++i)
    chosen.insert({i, repeats - 1 - i, i * repeats / some});
  chosen.erase(0);
  std::vector<std::size_t> all(chosen.begin(), chosen.end());
  if (all.empty() || effort.is == Effort::Is::thorough) return all;
  return {effort.is == Effort::Is::first_look ? all.back() : all[effort.seed % all.size()]};
}

/// `story` becomes that of the run which shows the race.
Evidence find_evidence(const FailingRun& failing, const Suspect& suspect, Effort effort,
                       Story& story) {
  const auto fresh = [](Story& one) {
    return &(one = {.moments_with_stacks = std::set<std::size_t>()});
  };
  const auto hold_at = [&](std::size_t which) -> std::optional<Evidence> {
    for (const bool picks_usual : {false, true}) {
      const Evidence evidence{Evidence::Is::side_by_side, which, picks_usual};
      Watch watch = watch_for(suspect, evidence);
      repeat(failing, evidence, &watch, fresh(story));
      if (watch.is_confirmed) return evidence;
      if (failing.outcome.exact.schedule.picks.empty()) break;
    }
    return std::nullopt;
  };
  if (const auto evidence = hold_at(0)) return *evidence;
  Watch shown{suspect};
  Story unheld;
  repeat(failing, {}, &shown, fresh(unheld));
  for (const std::size_t which : later_repeats(shown.repeats, effort)) {
    if (const auto evidence = hold_at(which)) return *evidence;
  }
  story = std::move(unheld);
  const bool is_weak_order = effort.is != Effort::Is::another_look && weak_link(story) &&
                             shown.is_past_earlier && !shown.saw_unseen_order;
  return {is_weak_order ? Evidence::Is::weak_order : Evidence::Is::none};
}

}  // namespace

Evidence examine(const FailingRun& failing, const Suppressions& suppressions, Effort effort) {
  if (!failing.suspect || !failing.outcome.failure || failing.outcome.failure->kind != data_race)
    return {};
  Story story;
  const Evidence evidence = find_evidence(failing, *failing.suspect, effort, story);
  return !evidence.dismisses() && suppressions.cover(*failing.outcome.failure, story)
             ? Evidence{Evidence::Is::suppressed}
             : evidence;
}

kernel::Outcome tell(const FailingRun& failing, Story& story) {
  if (!failing.suspect) return repeat(failing, failing.evidence, nullptr, &story);
  Watch watch = watch_for(*failing.suspect, failing.evidence);
  return repeat(failing, failing.evidence, &watch, &story);
}

}  // namespace lockstep::explore
