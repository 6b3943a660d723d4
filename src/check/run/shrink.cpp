#include "engine/kernel/search/shrink.hpp"

#include "check/run/search.hpp"
#include "check/scenario/files.hpp"
#include "check/scenario/generator.hpp"
#include "engine/kernel/crash.hpp"
#include "engine/kernel/strategies/replay.hpp"

namespace lockstep::check {
namespace {

using kernel::Outcome;
using kernel::Strategy;

class Shrinker {
 public:
  Shrinker(Finding finding, bool harm_only, std::int64_t most_steps)
      : best_(std::move(finding)),
        harm_only_(harm_only),
        follow_table_(fails_with(off_table)),
        mute_(fails_with(kernel::crash)),
        most_steps_(most_steps) {}

  Finding run(bool rename) {
    // A quick pass removes most of what does not matter, which makes the patient one cheap.
    shrink_scenario(150);
    shrink_scenario(2500);
    if (rename) best_.scenario = tidy(best_.scenario, true);
    return run_on_schedule();
  }

  Finding run_on_schedule() {
    // Shrinking a schedule finds a local minimum, so start from several.
    best_.outcome = shrink_schedule(best_.outcome);
    steps_left_ = most_steps_ / 10;
    for (int start = 0; start < 8; ++start) {
      const auto other = search(best_.scenario, 500);
      if (!other) continue;
      Outcome shrunk = shrink_schedule(*other);
      if (is_simpler(shrunk, best_.outcome)) best_.outcome = std::move(shrunk);
    }
    return std::move(best_);
  }

 private:
  [[nodiscard]] bool fails_with(std::string_view kind) const {
    return best_.outcome.failure && best_.outcome.failure->kind == kind;
  }

  Outcome once(const Scenario& scenario, Strategy& strategy) {
    Outcome outcome = simulate(scenario, strategy, unused_,
                               {.harm_only = harm_only_, .follow_table = follow_table_});
    steps_left_ -= static_cast<std::int64_t>(outcome.steps);
    return outcome;
  }

  Outcome shrink_schedule(const Outcome& outcome) {
    return kernel::shrink_schedule([this](Strategy& s) { return once(best_.scenario, s); },
                                   outcome);
  }

  std::optional<Outcome> search(const Scenario& scenario, std::size_t tries) {
    for (; tries > 0 && steps_left_ > 0; --tries) {
      const auto strategy = make_sampler(default_sampling, ++seed_, racing_steps(scenario));
      strategy->clock = best_.outcome.exact.schedule.clock;
      if (Outcome outcome = once(scenario, *strategy); fails_alike(outcome, best_.outcome))
        return outcome;
    }
    return std::nullopt;
  }

  bool adopt(const Scenario& candidate, std::size_t tries) {
    kernel::Replay replay(best_.outcome.exact.schedule);
    std::optional<Outcome> outcome = once(candidate, replay);
    if (!fails_alike(*outcome, best_.outcome)) outcome = search(candidate, tries);
    if (outcome) best_ = {candidate, std::move(*outcome)};
    return outcome.has_value();
  }

  /// Goes round the candidates until none of them fails.
  void shrink_scenario(std::size_t tries) {
    std::vector<Scenario> candidates = smaller(best_.scenario);
    for (std::size_t at = 0, misses = 0; misses < candidates.size() && steps_left_ > 0;) {
      at %= candidates.size();
      if (adopt(candidates[at], tries)) {
        candidates = smaller(best_.scenario);
        misses = 0;
      } else {
        ++at;
        ++misses;
      }
    }
  }

  Finding best_;
  const bool harm_only_;
  const bool follow_table_;
  const kernel::MuteErrors mute_;
  Coverage unused_;
  std::uint64_t seed_ = 0;
  const std::int64_t most_steps_;
  std::int64_t steps_left_ = most_steps_;
};

}  // namespace

Finding shrink(Finding finding, bool harm_only, bool rename, std::int64_t most_steps) {
  return Shrinker(std::move(finding), harm_only, most_steps).run(rename);
}

Finding shrink_schedule_only(Finding finding, bool harm_only, std::int64_t most_steps) {
  return Shrinker(std::move(finding), harm_only, most_steps).run_on_schedule();
}

}  // namespace lockstep::check
