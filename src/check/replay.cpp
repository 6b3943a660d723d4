#include "check/replay.hpp"

#include "check/search.hpp"
#include "kernel/refit.hpp"
#include "kernel/strategies/replay.hpp"

namespace lockstep::check {
namespace {

Replayed follow(const SavedRun& run, const kernel::Schedule& schedule) {
  Replayed replayed{run, {}, {}};
  kernel::Replay strategy(schedule);
  Coverage unused;
  replayed.result = simulate(run.scenario, strategy, unused,
                             {.harm_only = run.counts_only_harm(),
                              .follow_table = run.follows_table(),
                              .record = true,
                              .trace = &replayed.trace});
  replayed.is_same_run = kernel::fits(replayed.result, run.recording);
  replayed.run.recording = replayed.result.recording;
  replayed.run.promise = replayed.result.failure ? replayed.result.failure->kind : "";
  return replayed;
}

kernel::Program program_of(const SavedRun& run, Coverage& coverage) {
  return [&](kernel::Strategy& strategy) {
    return simulate(
        run.scenario, strategy, coverage,
        {.harm_only = run.counts_only_harm(), .follow_table = run.follows_table(), .record = true});
  };
}

}  // namespace

Replayed replay(const SavedRun& run) {
  Replayed replayed = follow(run, run.recording.schedule);
  if (replayed.fits()) return replayed;
  Coverage unused;
  const auto refitted = kernel::refit(program_of(run, unused), run.recording);
  return refitted ? follow(run, refitted->recording.schedule) : replayed;
}

std::optional<Replayed> search_again(const SavedRun& run, const std::string& promise) {
  constexpr std::size_t most_steps = 40'000'000;
  Coverage unused;
  const kernel::Program program = program_of(run, unused);
  std::optional<kernel::Outcome> found;
  for (std::size_t n = 0, steps = 0; n < schedules_to_search_again && steps < most_steps; ++n) {
    const auto strategy = make_sampler(default_sampling, n, racing_steps(run.scenario));
    strategy->clock = run.recording.schedule.clock;
    kernel::Outcome outcome = program(*strategy);
    steps += outcome.steps;
    if (!outcome.failure) continue;
    const bool is_the_one = promise.empty() || outcome.failure->kind == promise;
    if (is_the_one || !found) found = std::move(outcome);
    if (is_the_one) break;
  }
  if (!found) return std::nullopt;
  SavedRun again = run;
  again.recording =
      shrink_schedule_only({run.scenario, *found}, run.counts_only_harm()).outcome.recording;
  return replay(again);
}

}  // namespace lockstep::check
