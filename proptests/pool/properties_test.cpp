// The executor as shipped, beside its model. RC_PARAMS sets RapidCheck's seed and count.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <filesystem>

#include "check/report/report.hpp"
#include "check/run/search.hpp"
#include "check/scenario/generator.hpp"

namespace lockstep::check {

// NOLINTNEXTLINE(readability-identifier-naming): RapidCheck's name
void showValue(const Scenario& scenario, std::ostream& out) { out << to_json(scenario); }

namespace {

using kernel::Sampling;

std::string report_of(const Finding& shrunk) {
  return text_report(replay({shrunk.scenario, "", shrunk.outcome.recording, shrunk.kind()}),
                     "./run");
}

/// Empty if nothing was found.
std::string report(const SearchResult& result) {
  return result.finding ? report_of(shrink(*result.finding, /*harm_only=*/false, /*rename=*/false))
                        : "";
}

/// RapidCheck shrinks the scenario. Only the last failure then has its schedule shrunk.
void keeps_every_promise(Sampling sampling) {
  std::optional<Finding> last;
  const bool holds = rc::check([&] {
    const SearchResult result =
        sample({.scenarios = {*scenarios()},
                .seed = *rc::gen::noShrink(rc::gen::arbitrary<std::uint64_t>()),
                .schedules = 48,
                .sampling = sampling});
    if (result.finding) last = result.finding;
    RC_ASSERT_FALSE(result.finding.has_value());
  });
  EXPECT_TRUE(holds) << (last ? report_of(shrink_schedule_only(*last, /*harm_only=*/false)) : "");
}

TEST(Executor, KeepsEveryPromiseUnderRandom) { keeps_every_promise(Sampling::random); }
TEST(Executor, KeepsEveryPromiseUnderPct) { keeps_every_promise(Sampling::pct); }
TEST(Executor, KeepsEveryPromiseUnderPos) { keeps_every_promise(Sampling::pos); }

TEST(Scenarios, GrowWithRapidChecksSize) {
  const auto steps_at = [](int size) {
    std::size_t steps = 0;
    for (std::uint64_t seed = 0; seed < 50; ++seed)
      steps += scenarios()(rc::Random(seed), size).value().action_count();
    return steps;
  };
  EXPECT_LT(steps_at(0), steps_at(20));
  EXPECT_LT(steps_at(20), steps_at(rc::kNominalSize));
}

RC_GTEST_PROP(Runs, SurviveATokenAndAFileAndReplayAlike, (std::uint64_t seed)) {
  const Scenario scenario = *scenarios();
  Coverage unused;
  const RunResult first =
      simulate(scenario, *make_sampler(Sampling::blend, seed, 100), unused, {.record = true});
  const SavedRun run{scenario, "", first.recording};
  RC_ASSERT(from_token(to_token(run)) == run);
  RC_ASSERT(parse_scenario(to_json(run)) == scenario);
  const Replayed again = replay(run);
  RC_ASSERT(again.fits() && again.result.steps == first.steps);
}

TEST(Executor, ExercisesEveryTransitionAndGuard) {
  const SearchResult result = sample({.seed = 1, .schedules = 200'000});
  EXPECT_EQ(report(result), "");
  std::cout << coverage_report(result.coverage);
  for (std::size_t i = 0; i < model::transition_names.size(); ++i) {
    EXPECT_GT(result.coverage.transitions[i], 0U) << model::transition_names[i];
  }
  EXPECT_GT(result.coverage.blocks_freed, 0U);
  for (std::size_t i = 0; i < guard_names().size(); ++i) {
    EXPECT_GT(result.coverage.guards()[i], 0U) << guard_names()[i];
  }
}

TEST(Executor, PassesEveryStoredScenario) {
  int files = 0;
  for (const char* folder : {"spec/scenarios", "proptests/scenarios", "proptests/bugs/pinned"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
      if (file.is_directory()) continue;
      EXPECT_EQ(report(sample({.scenarios = {load_scenario(file)}, .seed = 1, .schedules = 2000})),
                "")
          << file;
      ++files;
    }
  }
  EXPECT_GT(files, 50);
}

TEST(Search, IsTheSameAtAnyNumberOfJobsAndShards) {
  const SearchResult whole = sample({.seed = 5, .schedules = 5000});
  const SearchResult parallel = sample({.seed = 5, .schedules = 5000, .jobs = 3});
  SearchResult shards;
  for (std::uint64_t shard = 0; shard < 3; ++shard) {
    shards.append(sample({.seed = 5, .schedules = 5000, .shard = shard, .shards = 3}));
  }
  for (const SearchResult* other : {&parallel, &std::as_const(shards)}) {
    EXPECT_EQ(other->schedules, 5000U);
    EXPECT_EQ(other->steps, whole.steps);
    EXPECT_EQ(other->coverage, whole.coverage);
  }
}

TEST(Search, CachingLosesNoOutcomeOfTheExecutor) {
  for (const std::string name : {"back-out", "hand-off", "last-worker-retires", "no-thread"}) {
    const SearchOptions options{.scenarios = {load_scenario("spec/scenarios/" + name + ".json")}};
    const SearchResult cached = exhaust(options, 2, /*cache=*/true);
    const SearchResult plain = exhaust(options, 2, /*cache=*/false);
    EXPECT_TRUE(cached.finished && plain.finished) << name;
    EXPECT_EQ(cached.outcomes, plain.outcomes) << name;
    EXPECT_LT(cached.schedules, plain.schedules) << name;
  }
}

TEST(Search, AScenarioThatBlocksItselfIsNotThePoolsFault) {
  const SearchResult result =
      sample({.scenarios = {parse_scenario(R"({"pool": {"core": 1, "max": 1},
      "clients": [["submit a"]], "tasks": {"a": ["submit b", "get b"]}})")},
              .schedules = 10});
  EXPECT_EQ(report(result), "");
  EXPECT_EQ(result.first_blocked, "task a waits at \"get b\"");
}

}  // namespace
}  // namespace lockstep::check
