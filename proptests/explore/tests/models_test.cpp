// `lockstep::ModelTest`, through the tests in model_tests.
#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

class ExploreModels : public Explore {
 protected:
  [[nodiscard]] nlohmann::json result_of(const std::string& filter, int status,
                                         const process::Command& options) const {
    return json(process::Command{"explore", program, "--seed", "1", "--jobs", "1", "--failures",
                                 path("failures")} +
                    options + process::Command{"--", "--gtest_filter=" + filter},
                status);
  }

  /// Also sees that its token replays.
  [[nodiscard]] nlohmann::json failure_of(const std::string& test, const std::string& kind) const {
    auto found = result_of(test, 1, {"--schedules", "20000"});
    EXPECT_EQ(found["kind"], kind) << test;
    const auto again = result_of(test, 1, {"--replay", found["replay"]});
    EXPECT_EQ(again["searched"], false) << test;
    EXPECT_EQ(again["details"], found["details"]);
    return found;
  }

  /// By default. Shrinking takes most of the time, and has its own tests.
  void finds_no_order_in(const std::string& test, const std::string& seed = "1",
                         const std::string& schedules = "") const {
    expect(process::run({"env", "LOCKSTEP_STATUS_ONLY=1", "LOCKSTEP_SEED=" + seed,
                         "LOCKSTEP_SCHEDULES=" + schedules, program, "--gtest_filter=" + test}),
           1, {"not-linearizable in " + test});
  }

  [[nodiscard]] process::Finished on_real_threads(const std::string& filter) const {
    return process::run({"env", "LOCKSTEP_NATIVE=1", program, "--gtest_filter=" + filter});
  }

  const std::string program = LOCKSTEP_BUILD "/bin/explored-model-tests";
};

TEST_F(ExploreModels, FindTenFaultsThatOnlyGiveWrongResults) {
  for (const std::string name : {"ticket_queue", "ring", "try_lock_queue", "blocking_queue",
                                 "slot_stack", "accounts", "set", "map", "permits", "cached"}) {
    finds_no_order_in("Faulty." + name);
  }
}

TEST_F(ExploreModels, FindFaultsAtAResizeAWrapAndAnEvictionFromFiveSeeds) {
  for (const std::string name : {"table_of_4", "table_of_16", "ring_of_16", "cache_of_2"}) {
    for (const std::string seed : {"1", "2", "3", "4", "5"})
      finds_no_order_in("FaultyWhenFull." + name, seed);
  }
}

TEST_F(ExploreModels, ShrinkALongBeginning) {
  const std::string details =
      failure_of("FaultyWhenFull.table_of_4", "not-linearizable")["details"];
  // Only the calls that fill it are left, up to its first or second resize, and the two that race.
  const std::string calls = details.substr(0, details.find("\n\n"));
  EXPECT_LE(std::ranges::count(calls, '('), 10) << details;
  EXPECT_EQ(calls.find("has("), calls.rfind("has(")) << details;
}

TEST_F(ExploreModels, RunWrittenScenariosAndCheckInvariants) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "add(12345) returns 1, but the model returns 2",
                      failure_of("Features.AWrittenScenarioFails", "not-linearizable")["details"]
                          .get<std::string>());
  EXPECT_EQ(failure_of("Features.AnInvariantIsBroken", "broken-invariant")["message"],
            "after these calls, the invariant \"both are equal\" does not hold");
}

TEST_F(ExploreModels, CoverEverySmallScenarioInAnExhaustiveSearch) {
  EXPECT_EQ(result_of("*EveryScenario*", 0, {"--schedules", "100"})["scenarios"], 1);
  const auto found = result_of("*EveryScenario*", 1, {"--strategy", "exhaustive"});
  EXPECT_EQ(found["kind"], "not-linearizable");
  EXPECT_EQ(found["every_scenario_up_to"], 3);
}

TEST_F(ExploreModels, AccuseNoFix) {
  EXPECT_EQ(result_of("Fixed.*:Features.*Passes", 0, {"--schedules", "2000"})["cases"].size(), 12U);
  EXPECT_EQ(result_of("FixedWhenFull.*", 0, {"--schedules", "1000"})["cases"].size(), 3U);
}

TEST_F(ExploreModels, ShrinkAFailureAndSayWhyNoOrderExplainsIt) {
  const std::string details = failure_of("Faulty.set", "not-linearizable")["details"];
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "insert(0) returns true, but the model returns false",
                      details);
  EXPECT_EQ(details.find("contains"), std::string::npos) << details;
  EXPECT_EQ(details.find("thread 3"), std::string::npos) << details;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "throws std::out_of_range, but the model returns 0",
                      failure_of("Faulty.map", "not-linearizable")["details"].get<std::string>());
}

TEST_F(ExploreModels, ReportOtherFailuresToo) {
  EXPECT_EQ(failure_of("Features.ARace", "data-race")["threads"], 3);
  EXPECT_EQ(failure_of("Features.ALostWakeUp", "deadlock")["verdict"], "fail");
  EXPECT_EQ(failure_of("*CrashesLate", "assertion")["verdict"], "fail");
  EXPECT_PRED_FORMAT2(testing::IsSubstring,
                      "call await() has not returned. If it may wait, say when with blocks_while",
                      failure_of("*WithNoCondition", "deadlock")["details"].get<std::string>());
  EXPECT_EQ(result_of("Features.NoOperation", 3, {"--schedules", "10"})["verdict"], "unfinished");
  expect(run({"explore", program, "--seed", "1", "--schedules", "20000", "--",
              "--gtest_filter=*SecondOfTwo*"}),
         1, {R"(call add@("a \"text\""))"});
}

TEST_F(ExploreModels, JudgeContainersThatWeDidNotWrite) {
  EXPECT_EQ(
      result_of("Others.TbbHashMap:Others.BoostRing", 0, {"--schedules", "1000"})["cases"].size(),
      2U);
  // Its `try_pop` loads both counters relaxed, and so can find a queue empty that never was.
  EXPECT_EQ(result_of("Others.TbbQueue", 0, {"--schedules", "1000", "--memory", "sc"})["verdict"],
            "pass");
  finds_no_order_in("Others.TbbQueue", "1", "40000");
  EXPECT_EQ(result_of("Others.BoostQueue:Others.BoostStack", 0,
                      {"--schedules", "1000", "--races", "ignore"})["cases"]
                .size(),
            2U);
  EXPECT_EQ(result_of("Others.BoostQueue", 1, {"--schedules", "1000"})["kind"], "data-race");
  finds_no_order_in("Others.Moodycamel");
}

TEST_F(ExploreModels, HoldOurQueuesToOneModelInEveryExecution) {
  const auto result = result_of("Queues.*", 0, {"--strategy", "exhaustive"});
  EXPECT_GT(result["scenarios"], 500);
  EXPECT_TRUE(result["finished"] == true && result["loops_cut"] == false);
  EXPECT_EQ(result_of("*ALateSize", 1, {"--strategy", "exhaustive"})["kind"], "not-linearizable");
}

TEST_F(ExploreModels, HoldTheBuildingBlocksToTheTablesMeaningInEveryExecution) {
  const auto result = result_of("Blocks.*", 0, {"--strategy", "exhaustive"});
  EXPECT_GT(result["scenarios"], 500);
  EXPECT_TRUE(result["finished"] == true && result["loops_cut"] == false);
  const auto faulty = result_of("FaultyBlocks.*", 1, {"--strategy", "exhaustive"});
  EXPECT_EQ(faulty["cases"].size(), 4U);
  for (const auto& one : faulty["cases"])
    EXPECT_EQ(one.value("kind", ""), "not-linearizable") << one;
}

TEST_F(ExploreModels, HoldFuturesToTheirModelsInEveryExecution) {
  const auto result = result_of(
      "Futures.*", 0, {"--strategy", "exhaustive", "--bounds", "rounds=3,wakes=1,faults=1"});
  EXPECT_GT(result["scenarios"], 60);
  EXPECT_EQ(result["finished"], true);
}

TEST_F(ExploreModels, HoldStrandsGroupsAndTimersToTheirModels) {
  EXPECT_EQ(result_of("Work.*", 0, {"--schedules", "2000"})["cases"].size(), 6U);
}

TEST_F(ExploreModels, RunOnRealThreadsToo) {
  expect(on_real_threads("Queues.Tuned"), 0, {"PASSED  ] 1 test"});
  expect(on_real_threads("*OnOneThread"), 1,
         {"main's add() returns 3, but the model returns 2", "LOCKSTEP_SEED=1"});
  expect(on_real_threads("*NoOperation"), 1, {"no call to make"});
}

}  // namespace
}  // namespace lockstep::tests
