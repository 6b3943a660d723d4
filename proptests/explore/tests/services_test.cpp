// Servers, test frameworks, builds and debuggers.
#include <filesystem>

#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

using ExploreServices = Explore;

TEST_F(ExploreServices, DescriptorsFilesAndSignals) {
  judges_each_in("services.cpp", "200");
  EXPECT_FALSE(std::filesystem::exists("/tmp/a-folder-of-one-run"));
}

TEST_F(ExploreServices, AChildIsScheduledLikeAThread) { judges_each_in("children.cpp", "200"); }

TEST_F(ExploreServices, AnExhaustiveSearchCoversChildren) {
  const process::Command all{"--strategy", "exhaustive"};
  for (const char* name :
       {"a_runner_forks_for_a_test_that_loses_an_update", "a_child_is_killed_between_two_stores",
        "a_child_wants_a_lock_that_another_thread_held"}) {
    EXPECT_EQ(search({name}, 1, "100000", all)["verdict"], "fail") << name;
    EXPECT_EQ(search({name, "fixed"}, 0, "100000", all)["finished"], true) << name;
  }
}

TEST_F(ExploreServices, LinuxsRulesHold) {
  judges_each_in("linux_rules.cpp", "100");
  finds_and_replays({"a_thread_reads_the_clock_late", "assertion"}, {"--clock", "any"});
}

TEST_F(ExploreServices, ReportsNameTheDescriptors) {
  const auto details = [&](const char* name) {
    return search({name}, 1, "10000")["details"].get<std::string>();
  };
  EXPECT_TRUE(
      std::regex_search(details("an_edge_is_not_read_to_its_end"),
                        std::regex(R"(main waits in epoll_wait for descriptor \d+ \(a pipe\))")));
  EXPECT_TRUE(std::regex_search(details("a_descriptor_is_closed_under_a_reader"),
                                std::regex(R"(main closes (descriptor \d+)[^]*uses \1)")));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "which thread 1 holds",
                      details("a_child_wants_a_lock_that_another_thread_held"));
}

TEST_F(ExploreServices, JobsDoNotSeeEachOthersFiles) {
  expect(run({"explore", subjects, "--jobs", "3", "--schedules", "3000", "--",
              "a_failed_run_leaves_no_file_behind", "fixed"}),
         0, {"No failure"});
}

TEST_F(ExploreServices, EachFaultIsFoundShownAndShrunkToOne) {
  for (const std::string fault : {"short", "eintr", "reset", "thread", "memory"}) {
    const std::string name = "fault_" + fault;
    finds_and_replays({name, "assertion"}, {"--faults=" + fault});
    passes({name, "fixed"}, "500", {"--faults=" + fault});
    const std::string details = search({name}, 1, "10000", {"--faults=" + fault})["details"];
    EXPECT_NE(details.find("FAULT"), std::string::npos) << details;
    EXPECT_EQ(details.find("FAULT"), details.rfind("FAULT")) << details;
  }
  const auto found = search({"lost_update"}, 1, "10000", {"--faults=short, EINTR,reset"});
  EXPECT_EQ(found["details"].get<std::string>().find("FAULT"), std::string::npos);
  EXPECT_EQ(search({"fault_thread"}, 1, "1000", {"--faults"})["verdict"], "fail");
  expect(run({"explore", subjects, "--faults=rest"}), 2, {"reset"});
}

TEST_F(ExploreServices, GdbStopsAtADeadlockWithEachThreadAtItsLine) {
  const std::string token = search({"opposite_lock_order"}, 1, "1000")["replay"];
  expect(process::run({"env", "LOCKSTEP_REPLAY=" + token, "gdb", "-batch", "-nx", "-ex", "run",
                       "-ex", "thread apply all bt", "--args", subjects, "opposite_lock_order"}),
         0, {"SIGTRAP", "\"thread 1\"", "\"thread 2\"", "\"main\"", "bugs.cpp:"});
}

TEST_F(ExploreServices, TheManualsServerHasItsBug) {
  expect(run({}, "bin/explored-server"), 1,
         {"data-race", "in asio::basic_stream_socket::async_read_some",
          "server.cpp:17, in Connection::serve", "in asio::basic_socket::close"});
  expect(run({}, "bin/explored-server-fixed"), 0, {"No failure"});
}

class ExploreSuites : public Explore, public testing::WithParamInterface<std::string> {
 protected:
  static std::string program(const std::string& framework) {
    return LOCKSTEP_BUILD "/bin/explored-" + framework;
  }

  /// By the case's own name, without its suite.
  static std::map<std::string, nlohmann::json> cases_in(const nlohmann::json& result) {
    std::map<std::string, nlohmann::json> cases;
    for (const auto& one : result["cases"]) {
      const std::string name = one["test"];
      const std::string own = name.substr(name.find_last_of("./") + 1);
      cases[own.substr(0, own.find(','))] = one;
    }
    return cases;
  }
};

TEST_P(ExploreSuites, EveryCaseGetsAVerdict) {
  subjects = program(GetParam());
  const process::Command filter =
      GetParam() == "google_test" ? process::Command{"--gtest_filter=Suite.*"} : process::Command();
  auto cases = cases_in(search(filter, 1, "100", {"--junit", path("cases.xml")}));
  ASSERT_EQ(cases.size(), 4U);
  EXPECT_EQ(cases["Passes"]["verdict"], "pass");
  EXPECT_EQ(cases["Passes"]["schedules"], 100);
  EXPECT_EQ(cases["Crashes"]["kind"], "crash");
  EXPECT_EQ(cases["Refused"]["verdict"], "unsupported");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "sync cannot be scheduled",
                      cases["Refused"]["message"].dump());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a check fails, at " + GetParam() + ".cpp:",
                      cases["Loses"]["message"].dump());
  EXPECT_EQ(search({}, 1, "1", {"--replay", cases["Loses"]["replay"]})["test"],
            cases["Loses"]["test"]);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, R"(tests="4" failures="2" errors="0" skipped="1")",
                      check::read_file(path("cases.xml")));
}

TEST_P(ExploreSuites, FiltersAndListingsAreTheFrameworksOwn) {
  struct Words {
    std::string lists, two_cases, no_case;
  };
  const Words words = std::map<std::string, Words>{
      {"google_test",
       {"--gtest_list_tests", "--gtest_filter=*.Passes:*.Refused", "--gtest_filter=None"}},
      {"catch2", {"--list-test-names-only", "Passes,Refused", "None"}},
      {"doctest", {"--list-test-cases", "-tc=Passes,Refused", "--test-case=None"}},
      {"boost_test",
       {"--list_content", "--run_test=!Suite/Loses,Off:Pass*:/Suite/*e*:!*/Crashes",
        "--run_test=None"}}}[GetParam()];
  const auto listing = process::run({program(GetParam()), words.lists});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Passes", listing.output);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "schedules", listing.output);
  const auto with = [&](const std::string& filter) {
    return process::run({"env", "LOCKSTEP_SCHEDULES=20", program(GetParam()), filter});
  };
  expect(with(words.two_cases), 3, {"1 passed, 0 failed, 0 skipped, 1 could not be explored"});
  expect(with(words.no_case), 2, {"no test case matches"});
}

INSTANTIATE_TEST_SUITE_P(Each, ExploreSuites,
                         testing::Values("google_test", "catch2", "doctest", "boost_test"),
                         [](const auto& given) { return given.param; });

TEST_F(ExploreSuites, GoogleTestsSkipsDeathsOddNamesAndXml) {
  subjects = program("google_test");
  auto cases =
      cases_in(search({"--gtest_filter=More*", "--gtest_output=xml:" + path("own.xml")}, 1, "5"));
  ASSERT_EQ(cases.size(), 4U);
  EXPECT_EQ(cases["Skips"]["verdict"], "skipped");
  EXPECT_EQ(cases["Dies"]["verdict"], "pass");
  EXPECT_EQ(cases["Lives"]["verdict"], "fail");
  EXPECT_EQ(cases["Fails"]["verdict"], "fail");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, R"(classname="More" name="Skips"><skipped)",
                      check::read_file(path("own.xml")));
  expect(process::run({subjects, "--gtest_filter=More.Skips"}), 3,
         {"[  SKIPPED ]", "has not passed"});
}

TEST_F(ExploreSuites, GdbStopsAtAFailedExpect) {
  subjects = program("google_test");
  const std::string token = search({"--gtest_filter=*Loses"}, 1, "100")["replay"];
  expect(process::run({"env", "LOCKSTEP_REPLAY=" + token, "gdb", "-batch", "-nx", "-ex",
                       "handle SIGSYS SIGILL nostop noprint pass", "-ex", "run", "-ex", "bt",
                       subjects}),
         0, {"SIGTRAP", "Suite_Loses_Test::TestBody", "google_test.cpp:5"});
}

}  // namespace
}  // namespace lockstep::tests
