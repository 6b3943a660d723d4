#include "explore/search/witness.hpp"

#include <algorithm>
#include <fstream>

#include "explore/report/causes.hpp"
#include "kernel/strategies/replay.hpp"

namespace lockstep::explore {
namespace {

class WatchedReplay final : public kernel::Strategy {
 public:
  WatchedReplay(const kernel::Schedule& schedule, bool picks_usual_once_held)
      : replay_(schedule), picks_usual_once_held_(picks_usual_once_held) {
    reads_state = false;
  }

  std::size_t next(const kernel::Choice& choice) override { return replay_.next(choice); }
  std::size_t pick(std::size_t options) override {
    return picks_usual_once_held_ && run.watch->is_holding ? 0 : replay_.pick(options);
  }

 private:
  kernel::Replay replay_;
  bool picks_usual_once_held_;
};

bool holds_a_thread(Evidence evidence) {
  return evidence == Evidence::side_by_side || evidence == Evidence::side_by_side_with_usual_picks;
}

kernel::Outcome repeat(const FailingRun& failing, Evidence evidence, Watch* watch, Story* story) {
  WatchedReplay strategy(failing.outcome.exact.schedule,
                         evidence == Evidence::side_by_side_with_usual_picks);
  if (story != nullptr) story->steps_in_all = failing.outcome.steps;
  return run_program(*failing.entry, strategy,
                     {.options = &failing.options,
                      .most_steps = failing.most_steps,
                      .story = story,
                      .watch = watch});
}

Watch watch_for(const Suspect& suspect, Evidence evidence) {
  return {suspect, holds_a_thread(evidence) ? Watch::Purpose::hold : Watch::Purpose::show};
}

Evidence find_evidence(const FailingRun& failing, const Suspect& suspect, Story& story) {
  const auto fresh_story = [&] {
    return &(story = {.moments_with_stacks = std::set<std::size_t>()});
  };
  for (const Evidence evidence :
       {Evidence::side_by_side, Evidence::side_by_side_with_usual_picks}) {
    Watch watch = watch_for(suspect, evidence);
    repeat(failing, evidence, &watch, fresh_story());
    if (watch.is_confirmed) return evidence;
    if (failing.outcome.exact.schedule.picks.empty()) break;
  }
  Watch shown{suspect};
  repeat(failing, Evidence::weak_order, &shown, fresh_story());
  if (!weak_link(story)) return Evidence::none;
  // A debugger would stop at every instruction, and is only ever given a token that was examined.
  if (is_under_debugger()) return Evidence::weak_order;
  Watch traced{suspect, Watch::Purpose::trace, shown.accesses};
  repeat(failing, Evidence::weak_order, &traced, nullptr);
  return traced.saw_unseen_order || !traced.is_past_earlier ? Evidence::none : Evidence::weak_order;
}

}  // namespace

bool is_under_debugger() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {
  }
  return status >> word && word != "0";
}

Evidence examine(const FailingRun& failing, const Suppressions& suppressions) {
  if (!failing.suspect || !failing.outcome.failure || failing.outcome.failure->kind != data_race)
    return Evidence::not_needed;
  Story story;
  const Evidence evidence = find_evidence(failing, *failing.suspect, story);
  return evidence != Evidence::none && suppressions.cover(story) ? Evidence::suppressed : evidence;
}

kernel::Outcome tell(const FailingRun& failing, Story& story) {
  if (!failing.suspect) return repeat(failing, failing.evidence, nullptr, &story);
  Watch watch = watch_for(*failing.suspect, failing.evidence);
  return repeat(failing, failing.evidence, &watch, &story);
}

}  // namespace lockstep::explore
