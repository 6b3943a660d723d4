// `lockstep explore --strategy exhaustive`, and the choices and samplers beside it.
#include <regex>

#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

class ExploreAll : public Explore {
 protected:
  static std::string path_of(const std::string& program) {
    return LOCKSTEP_BUILD "/bin/explored-" + program;
  }

  [[nodiscard]] static nlohmann::json in(const std::string& program,
                                         const process::Command& arguments, int status,
                                         const process::Command& options) {
    return json(process::Command{"explore", path_of(program)} + options + process::Command{"--"} +
                    arguments,
                status);
  }

  void has_executions(const process::Command& program, int count) const {
    const auto result = in("sized", program, 0, all + process::Command{"--memory", "sc"});
    EXPECT_EQ(result["finished"], true) << program.front();
    EXPECT_EQ(result["executions"], count) << program.front();
    EXPECT_EQ(result["schedules"], count) << program.front();
  }

  const process::Command all{"--strategy", "exhaustive"};
  /// For loops that change something in each round, where no search could end without them.
  const process::Command few_surprises{"--bounds", "wakes=1,faults=1,timeouts=2"};
};

TEST_F(ExploreAll, RunsEachPublishedExecutionOnce) {
  has_executions({"readers", "9"}, 512);
  has_executions({"adders", "6"}, 720);
  has_executions({"last_zero", "3"}, 12);
  has_executions({"last_zero", "5"}, 64);
  has_executions({"last_zero", "10"}, 3328);
  has_executions({"indexer", "12"}, 8);
  has_executions({"indexer", "15"}, 4096);
}

TEST_F(ExploreAll, FindsEachKnownBugAndFinishesOnItsFix) {
  for (const char* file : {"bugs.cpp", "litmus.cpp", "services.cpp"}) {
    for (const Subject& subject : subjects_in(file)) {
      if (subject.name.ends_with("100_threads") || subject.name.starts_with("fault_")) continue;
      if (!subject.kind.empty()) finds_and_replays(subject, all);
      EXPECT_EQ(search({subject.name, "fixed"}, 0, "100000", all)["finished"], true)
          << subject.name;
    }
  }
}

TEST_F(ExploreAll, MakesEveryChoiceThatASamplerCan) {
  for (const Subject& bug : subjects_in("choices.cpp")) {
    const bool needs_any = bug.name.ends_with("deadline") || bug.name.starts_with("sleeps");
    const process::Command clock{"--clock", needs_any ? "any" : "ordered"};
    for (const process::Command& how : {{}, all, all + process::Command{"--preemptions", "1"}}) {
      finds_and_replays(bug, how + clock);
      passes({bug.name, "fixed"}, how.empty() ? "500" : "100000", how + clock + few_surprises);
    }
    if (needs_any) passes({bug.name}, "100000", all + few_surprises);
  }
  for (const std::string fault : {"short", "eintr", "reset", "thread", "memory"})
    EXPECT_EQ(search({"fault_" + fault}, 1, "10000",
                     all + process::Command{"--faults=" + fault})["finished"],
              false);
  EXPECT_EQ(
      search({"plain_counter"}, 1, "1000", all + process::Command{"--races", "ignore"})["kind"],
      "assertion");
}

TEST_F(ExploreAll, JobsAndShardsDivideOneSearch) {
  const process::Command program{"adders", "7"};
  EXPECT_EQ(in("sized", program, 0,
               all + process::Command{"--jobs", "3", "--memory", "sc"})["executions"],
            5040);
  int executions = 0;
  for (const char* shard : {"1/3", "2/3", "3/3"}) {
    const int own = in("sized", program, 0,
                       all + process::Command{"--shard", shard, "--memory", "sc"})["executions"];
    EXPECT_GT(own, 5040 / 8);
    executions += own;
  }
  EXPECT_EQ(executions, 5040);
}

TEST_F(ExploreAll, ASearchThatIsCutShortSaysHowFarItWent) {
  const auto cut = in("sized", {"fibonacci", "5"}, 3,
                      all + process::Command{"--schedules", "8000", "--memory", "sc"});
  EXPECT_EQ(cut["finished"], false);
  EXPECT_EQ(cut["executions"], 8000);
  EXPECT_GE(cut["complete_to_preemptions"], 1);
  const double left = cut["estimated_schedules_left"];
  EXPECT_TRUE(left > 218'243 / 30.0 && left < 218'243 * 30.0) << left;
  const auto bounded =
      in("sized", {"fibonacci", "5"}, 0, all + process::Command{"--preemptions", "1"});
  EXPECT_EQ(bounded["preemptions"], 1);
}

TEST_F(ExploreAll, NamesWhatItCannotJudge) {
  const auto hidden = search({"a_library_keeps_state_unseen"}, 3, "1000", all);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "cannot see", hidden["details"].get<std::string>());
  const auto finished = search({"a_poller_sees_a_passing_value", "fixed"}, 0, "10000", all);
  EXPECT_EQ(finished["memory_model"], "RC11");
  EXPECT_EQ(finished["unseen"], nlohmann::json::array());
  EXPECT_EQ(search({"halves_are_stale_behind_a_flag", "fixed"}, 0, "1000",
                   all + process::Command{"--spurious-wakes", "off"})["unseen"]
                .size(),
            2U);
  expect(run({"explore", subjects, "--preemptions", "1"}), 2, {"needs the strategy exhaustive"});
}

TEST_F(ExploreAll, FindsWhatOnlyWiderBoundsOrMoreConflictsShow) {
  for (const Subject& bug : subjects_in("every_execution.cpp")) {
    if (bug.kind.empty()) continue;
    const process::Command how =
        bug.name.starts_with("ignored") ? all + process::Command{"--races", "ignore"} : all;
    finds_and_replays(bug, how);
    EXPECT_EQ(search({bug.name, "fixed"}, 0, "100000", how)["finished"], true) << bug.name;
  }
}

TEST_F(ExploreAll, SamplingHasAllOfTheMemoryModelToo) {
  for (const Subject& bug : subjects_in("every_execution.cpp")) {
    if (bug.name.find("stale") == std::string::npos && !bug.name.starts_with("stores")) continue;
    finds_and_replays(bug);
    passes({bug.name, "fixed"}, "1000");
  }
}

TEST_F(ExploreAll, ABoundThatTookEffectIsInTheVerdictWithItsLine) {
  for (const auto& [program, bound] : {std::pair{"a_spin_counts_for_ever", "rounds"},
                                       {"a_wait_counts_its_wake_ups", "wakes"},
                                       {"a_swap_counts_its_failures", "faults"}}) {
    const auto cut = search({program}, 3, "100000", all);
    EXPECT_EQ(cut["finished"], false);
    EXPECT_EQ(cut["bounds_reached"], nlohmann::json::array({bound}));
    EXPECT_PRED_FORMAT2(testing::IsSubstring,
                        ", at every_execution.cpp:", cut["message"].get<std::string>());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, std::string("--bounds ") + bound,
                        cut["details"].get<std::string>());
  }
  passes({"a_wait_counts_its_wake_ups"}, "1000", all + process::Command{"--spurious-wakes", "off"});
  expect(run(process::Command{"explore", subjects, "--bounds", "wakes=2"} + all +
             process::Command{"--", "a_wait_counts_its_wake_ups"}),
         0, {"executions with at most 2 spurious wake-ups fails."});
  const process::Command shard = all + process::Command{"--shard", "1/2"};
  EXPECT_EQ(
      search({"a_loop_is_stopped_in_its_sixth_round", "fixed"}, 3, "1000", shard)["loops_cut"],
      true);
  passes({"a_loop_is_stopped_in_its_sixth_round", "fixed"}, "1000",
         shard + process::Command{"--bounds", " Rounds = 12"});
  expect(run({"explore", subjects, "--bounds", "round=2"}), 2, {"rounds"});
}

TEST_F(ExploreAll, NoExecutionOfTheReadmesExampleFailsOnceItIsFixed) {
  expect(run(process::Command{"explore", "docs/examples/explore/cache.cpp"} + all +
             process::Command{"--", "-DFIXED"}),
         0, {"The search finished: none of its ", " executions fails."});
}

TEST_F(ExploreAll, TheLibrarysSmallBlocksHoldInEveryExecution) {
  for (const char* block :
       {"the_queues_lock", "the_workers_lock", "the_blocked_callers",
        "a_pool_of_one_with_a_shutdown", "a_future_with_a_waiter_and_a_cancel"}) {
    const auto result = in("blocks", {block}, 0, all + few_surprises);
    EXPECT_TRUE(result["finished"] == true && result["loops_cut"] == false) << block;
  }
  EXPECT_EQ(
      in("blocks", {"the_queues_lock_with_three_threads"}, 0,
         all + process::Command{"--preemptions", "2", "--bounds", "rounds=3,faults=1"})["finished"],
      true);
}

TEST_F(ExploreAll, TheQueuesWaitsHoldInEveryExecution) {
  const std::string source = check::read_file("proptests/explore/waits.cpp");
  const std::regex program(R"(\nHOLDS\((\w+), (\w+)\))");
  const std::sregex_iterator first(source.begin(), source.end(), program);
  ASSERT_NE(first, std::sregex_iterator());
  std::for_each(first, {}, [&](const std::smatch& match) {
    const auto result = in("blocks", {match.format("$1_$2")}, 0, all + few_surprises);
    EXPECT_TRUE(result["finished"] == true && result["loops_cut"] == false) << match.str();
  });
  EXPECT_EQ(in("blocks", {"two_tasks_in_the_tuned_queue"}, 0,
               all + few_surprises + process::Command{"--preemptions", "3"})["finished"],
            true);
  for (const char* faulty : {"faulty_wake", "faulty_hand_off", "faulty_timer"})
    EXPECT_EQ(in("blocks", {faulty}, 1, all)["verdict"], "fail");
}

TEST_F(ExploreAll, TheDefaultFindsBugsAmongAHundredThreadsInFiftySchedules) {
  for (const char* bug : {"bad_pair", "two_stages"}) {
    std::vector<int> schedules;
    for (int seed = 1; seed <= 9; ++seed) {
      const auto finished =
          process::run({"env", "LOCKSTEP_JSON=1", "LOCKSTEP_STATUS_ONLY=1",
                        "LOCKSTEP_SEED=" + std::to_string(seed), path_of("sized"), bug, "100"});
      EXPECT_EQ(finished.status, 1);
      schedules.push_back(nlohmann::json::parse(finished.output)["schedules"]);
    }
    std::ranges::sort(schedules);
    EXPECT_LE(schedules[4], 50) << bug;
  }
}

TEST_F(ExploreAll, GoogleTestsShardsDivideTheCasesOfASuite) {
  for (const auto& [shard, name] : {std::pair{"0", "Suite.Loses"}, {"1", "Suite.Passes"}}) {
    const auto finished =
        process::run({"env", "LOCKSTEP_JSON=1", "LOCKSTEP_STRATEGY=exhaustive",
                      "GTEST_TOTAL_SHARDS=2", std::string("GTEST_SHARD_INDEX=") + shard,
                      path_of("google_test"), "--gtest_filter=*.Loses:*.Passes"});
    const auto cases = nlohmann::json::parse(finished.output)["cases"];
    ASSERT_EQ(cases.size(), 1U);
    EXPECT_EQ(cases[0]["test"], name);
    EXPECT_EQ(cases[0]["finished"], finished.status == 0);
  }
}

TEST_F(ExploreAll, AShardWithNoCasePassesAndWritesItsJunitFile) {
  const auto run_empty_shard = [](const std::string& junit) {
    return process::run({"env", "LOCKSTEP_JSON=1", "GTEST_TOTAL_SHARDS=2", "GTEST_SHARD_INDEX=1",
                         path_of("google_test"), "--gtest_filter=*.Loses",
                         "--gtest_output=xml:" + junit});
  };
  const auto finished = run_empty_shard(path("junit.xml"));
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(nlohmann::json::parse(finished.output),
            nlohmann::json::parse(R"({"verdict": "pass", "schedules": 0, "cases": []})"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "tests=\"0\"", check::read_file(path("junit.xml")));
  EXPECT_EQ(run_empty_shard(path("junit.xml") + "/not-a-directory.xml").status, 2);
}

TEST_F(ExploreAll, ACountOfOneIsSingular) {
  expect(
      run({"explore", path_of("google_test"), "--schedules", "1", "--", "--gtest_filter=*.Passes"}),
      0, {"Ran 1 schedule,"});
  expect(run({"check", "--schedules", "1"}), 0, {"Ran 1 schedule of 1 scenario,"});
}

using FullExploreAll = ExploreAll;

TEST_F(FullExploreAll, RunsEachPublishedExecutionOnce) {
  has_executions({"last_zero", "15"}, 147'456);
  has_executions({"fibonacci", "5"}, 218'243);
}

TEST_F(FullExploreAll, APoolWithAShortTaskHoldsToThreePreemptions) {
  // An idle worker spins until the clock has moved, so its state never repeats.
  const process::Command bounded =
      all + process::Command{"--preemptions", "3", "--bounds", "rounds=3,wakes=1,faults=1"};
  EXPECT_EQ(in("blocks", {"a_pool_of_one_whose_task_is_short"}, 0, bounded)["finished"], true);
}

}  // namespace
}  // namespace lockstep::tests
