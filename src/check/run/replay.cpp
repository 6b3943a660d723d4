#include "check/run/replay.hpp"

#include "check/run/search.hpp"
#include "engine/kernel/search/refit.hpp"
#include "engine/kernel/strategies/replay.hpp"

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

/// Looks for a run that breaks `promise`, or for any failure if that is empty.
class SearchAgain final : public kernel::Subject<kernel::Totals> {
 public:
  SearchAgain(const SavedRun& run, const kernel::Program& program, const std::string& promise)
      : run_(run), program_(program), promise_(promise) {}

  void run(const kernel::Sample& sample, kernel::Totals& batch) override {
    constexpr std::size_t most_steps = 40'000'000;
    batch.finished = steps_ < most_steps;
    if (!batch.finished) return;
    kernel::Outcome outcome =
        program_(*sample.strategy(racing_steps(run_.scenario), run_.recording.schedule.clock));
    steps_ += outcome.steps;
    if (outcome.failure && !promise_.empty() && outcome.failure->kind != promise_) {
      if (!other_failure) other_failure = std::move(outcome);
      return;
    }
    batch.count(std::move(outcome), program_, plan, sample.number);
  }

  kernel::Plan plan;
  std::optional<kernel::Outcome> other_failure;

 private:
  const SavedRun& run_;
  const kernel::Program& program_;
  const std::string& promise_;
  std::size_t steps_ = 0;
};

}  // namespace

Replayed replay(const SavedRun& run) {
  Replayed replayed = follow(run, run.recording.schedule);
  if (replayed.fits()) return replayed;
  Coverage unused;
  const auto refitted = kernel::refit(program_of(run, unused), run.recording);
  return refitted ? follow(run, refitted->recording.schedule) : replayed;
}

std::optional<Replayed> replay_or_search(const SavedRun& run, const std::string& promise,
                                         Effort effort) {
  Coverage unused;
  const kernel::Program program = program_of(run, unused);
  const auto [outcome, searched] =
      kernel::replay_or_search(program, run.recording, [&]() -> std::optional<kernel::Outcome> {
        SearchAgain subject(run, program, promise);
        subject.plan.schedules = effort.schedules;
        const auto found = kernel::sample(subject, subject.plan).failing;
        if (!found && !subject.other_failure) return std::nullopt;
        return shrink_schedule_only({run.scenario, found ? *found : *subject.other_failure},
                                    run.counts_only_harm(), effort.shrinking_steps)
            .outcome;
      });
  if (!outcome) return std::nullopt;
  Replayed replayed = follow(run, outcome->recording.schedule);
  replayed.is_same_run = !searched;
  return replayed;
}

}  // namespace lockstep::check
