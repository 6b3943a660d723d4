// The exhaustive searches, against one that tries every schedule.
#include <gtest/gtest.h>

#include <set>

#include "engine/kernel/search/exhaust.hpp"
#include "engine/sim/sim.hpp"
#include "proptests/explore/tests/generated_program.hpp"

namespace lockstep::tests {
namespace {

using kernel::Dependency;

struct Reached : kernel::Totals {
  std::set<std::string> outcomes;

  void append(Reached&& later) {
    outcomes.merge(later.outcomes);
    Totals::append(std::move(later));
  }
};

class Generated final : public kernel::ExhaustibleSubject<Reached> {
 public:
  explicit Generated(std::uint64_t seed) : program_(seed) {}

  Reached search(kernel::Bounds bounds, const kernel::Plan& plan = {}) {
    bounds.clock = program_.clock;
    bounds.spurious_wakes = program_.has_spurious_wake ? 1 : 0;
    bounds.early_timeouts = 100;
    return kernel::Exhaustion<Reached>(*this, plan, bounds).search();
  }

  /// Nothing if there are too many.
  std::optional<Reached> every_schedule() {
    Reached all = search({.preemptions = 100, .is_systematic = true, .remembers_states = false},
                         {.schedules = 20'000});
    return all.finished ? std::optional(std::move(all)) : std::nullopt;
  }

 private:
  void run(const kernel::Sample& /*sample*/, Reached& /*batch*/) override { FAIL(); }

  void run_branch(kernel::Strategy& strategy, Reached& batch) override {
    GeneratedProgram fresh = program_;
    const auto body = [&] { batch.outcomes.insert(fresh.run()); };
    const kernel::Outcome outcome = kernel::Scheduler::run(kernel::make_body(body), strategy, {});
    EXPECT_FALSE(outcome.failure);
    ++batch.schedules;
    batch.last_state = outcome.last_state;
  }

  GeneratedProgram program_;
};

constexpr std::uint64_t programs = 4000;

TEST(Reduction, ReachesTheOutcomesOfEveryScheduleOnGeneratedPrograms) {
  std::uint64_t compared = 0;
  std::uint64_t schedules = 0;
  kernel::Totals reduced_in_all;
  const std::uint64_t first = programs * static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed));
  for (std::uint64_t seed = first; seed < first + programs; ++seed) {
    Generated program(seed);
    const auto all = program.every_schedule();
    if (!all) continue;
    Reached reduced = program.search({});
    EXPECT_TRUE(reduced.finished) << "program " << seed;
    EXPECT_EQ(reduced.outcomes, all->outcomes) << "program " << seed;
    ++compared;
    schedules += all->schedules;
    reduced_in_all.append(std::move(reduced));
  }
  EXPECT_GT(compared, 3000U);
  EXPECT_LT(reduced_in_all.schedules, schedules / 10);
  EXPECT_LT(reduced_in_all.schedules, reduced_in_all.executions * 6 / 5);
  std::printf("%lu programs: %lu schedules in all, or %lu runs for %lu executions\n", compared,
              schedules, reduced_in_all.schedules, reduced_in_all.executions);
}

// The bounded search counts executions in its own way, by a hash of each run's order.
TEST(Reduction, RunsEachExecutionOnceHoweverItIsDivided) {
  for (std::uint64_t seed = 0; seed < programs; ++seed) {
    if (const GeneratedProgram kind(seed); kind.clock == kernel::Clock::any) continue;
    Generated program(seed);
    const Reached whole = program.search({});
    EXPECT_EQ(whole.schedules, whole.executions) << "program " << seed;
    EXPECT_EQ(whole.executions,
              program.search({.preemptions = 100, .is_systematic = true}).executions)
        << "program " << seed;
    if (whole.executions < 200) continue;
    EXPECT_EQ(program.search({}, {.jobs = 3}).executions, whole.executions);
    Reached shards;
    for (std::uint64_t shard = 0; shard < 2; ++shard)
      shards.append(program.search({}, {.shard = shard, .shards = 2}));
    EXPECT_EQ(shards.executions, whole.executions);
    EXPECT_EQ(shards.outcomes, whole.outcomes);
  }
}

TEST(Reduction, MissesSomethingWithoutAnyOneOfItsDependencies) {
  for (int i = 0; i <= static_cast<int>(Dependency::clock_then_any); ++i) {
    const auto goes_wrong = [&](std::uint64_t seed) {
      Generated program(seed);
      const Reached whole = program.search({}, {.schedules = 2000});
      if (!whole.finished) return false;
      const Reached faulty = program.search({.without = Dependency(i)}, {.schedules = 20'000});
      return faulty.doubts.has_diverged || faulty.outcomes != whole.outcomes;
    };
    EXPECT_TRUE(std::ranges::any_of(std::views::iota(std::uint64_t{0}, programs), goes_wrong))
        << "dependency " << i;
  }
}

TEST(BoundedSearch, LosesNoOutcomeByRememberingStatesOrByBeingDivided) {
  std::array<std::uint64_t, 2> schedules{};
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Generated program(seed);
    const kernel::Bounds bounds{.preemptions = seed % 3};
    const Reached plain = program.search({.preemptions = seed % 3, .remembers_states = false});
    const Reached remembering = program.search(bounds);
    Reached shards = program.search(bounds, {.jobs = 2, .shard = 0, .shards = 2});
    shards.append(program.search(bounds, {.shard = 1, .shards = 2}));
    EXPECT_EQ(remembering.outcomes, plain.outcomes) << "program " << seed;
    EXPECT_EQ(shards.outcomes, plain.outcomes) << "program " << seed;
    schedules[0] += plain.schedules;
    schedules[1] += remembering.schedules;
  }
  EXPECT_LT(schedules[1], schedules[0]);
}

sim::Result search_all(const std::function<void()>& body, std::size_t schedules = 100'000) {
  return sim::search(
      body, {.schedules = schedules, .strategy = "exhaustive", .preemptions = sim::no_bound});
}

void five_add_once() {
  sim::atomic<int> sum;
  std::array<sim::thread, 5> threads;
  for (sim::thread& thread : threads) thread = sim::thread([&] { ++sum; });
}

TEST(SimWithNoBound, CountsExecutionsAndSaysHowFarAShortSearchWent) {
  const sim::Result whole = search_all(five_add_once);
  EXPECT_TRUE(whole.passed && !whole.loops_cut);
  EXPECT_EQ(whole.executions, 120U);
  const sim::Result cut = search_all(five_add_once, 119);
  EXPECT_EQ(cut.kind, "unfinished");
  EXPECT_EQ(cut.executions, 119U);
}

TEST(SimWithNoBound, EndsAlthoughThreadsSpinAndSaysSo) {
  const auto spin_for = [](bool sets_data_first) {
    return search_all([=] {
      sim::atomic<bool> flag;
      sim::atomic<int> data;
      const auto reader = [&] {
        while (!flag) sim::this_thread::yield();
        sim::require(data == 1);
      };
      const sim::thread first(reader);
      const sim::thread second(reader);
      sets_data_first ? (data = 1, flag = true) : (flag = true, data = 1);
    });
  };
  const sim::Result correct = spin_for(true);
  EXPECT_TRUE(correct.passed && correct.loops_cut) << correct.report;
  EXPECT_EQ(spin_for(false).kind, "assertion");
}

}  // namespace
}  // namespace lockstep::tests
