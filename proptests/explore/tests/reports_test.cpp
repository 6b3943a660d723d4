// What `explore` says of a pass, and of a failure.
#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

class ExploreReports : public Explore {
 protected:
  [[nodiscard]] process::Finished report_of(const std::string& name,
                                            const process::Command& options = {}) const {
    return run(process::Command{"explore", subjects, "--seed", "1", "--schedules", "100000"} +
               options + process::Command{"--", name});
  }

  static std::ptrdiff_t rows_in(const std::string& report) {
    const std::size_t start = report.find("-\n");
    const std::string table = report.substr(start, report.find("\n\n", start) - start);
    return std::ranges::count(table, '\n');
  }
};

TEST_F(ExploreReports, APassSaysWhatItRestsOn) {
  const auto pass = search({"lost_update", "fixed"}, 0, "300");
  EXPECT_EQ(pass["threads"], 3);
  EXPECT_GT(pass["switches"], 600);
  EXPECT_GT(pass["distinct_schedules"], 20);
  EXPECT_LT(pass["distinct_schedules"], 300);
  EXPECT_EQ(pass["instrumented"], nlohmann::json({"explore-subjects"}));
  EXPECT_EQ(pass["not_instrumented"], nlohmann::json({"libstdc++.so.6"}));
  EXPECT_TRUE(pass["warnings"].empty());
  expect(explore_c("int main(void) {}"), 0, {"1 distinct", "no second thread"});
  expect(
      explore_c("#include <pthread.h>\nvoid* f(void* p) { return p; }\n"
                "int main(void) { pthread_t t; pthread_create(&t, 0, f, 0); pthread_join(t, 0); }"),
      0, {"no two threads met"});
}

TEST_F(ExploreReports, ARaceIsShownSideBySideOrWithItsWeakAtomics) {
  const std::string shown = report_of("plain_counter").output;
  EXPECT_TRUE(std::regex_search(shown, std::regex(R"(writes (memory \d) .*\n +reads \1 )")))
      << shown;
  expect(report_of("spin_lock_with_a_relaxed_unlock"), 1,
         {"too weak", "store atomic 1: 0, relaxed", "0 -> 1, acquire"});
}

TEST_F(ExploreReports, AnObjectHasOneName) {
  const std::string details = search({"notify_after_the_waiter_has_gone"}, 1, "10000")["details"];
  EXPECT_TRUE(
      std::regex_search(details, std::regex(R"( (condition \d)[^]* \1[^]*\n\1 is in a block)")))
      << details;
}

TEST_F(ExploreReports, ALongRunKeepsItsCause) {
  const auto report = report_of("a_lost_update_in_a_long_run");
  expect(report, 1, {"load lost: 0", "store lost: 1", "load lost: 1", " steps ..."});
  EXPECT_LT(rows_in(report.output), 40) << report.output;
}

TEST_F(ExploreReports, TheStepsOfOneLibraryCallShareARow) {
  const std::string source = file(R"(#include <lockstep/lockstep.hpp>
int main() {
  lockstep::ThreadPoolExecutor pool({.core_pool_size = 1});
  pool.submit([&] { pool.submit([] {}).get(); }).get();
})",
                                  "nested.cpp");
  const auto brief = run({"explore", source, "--seed", "1"});
  expect(brief, 1, {"deadlock", "::submit", "nested.cpp:4"});
  EXPECT_LT(rows_in(brief.output), 12) << brief.output;
  const auto whole = run({"explore", source, "--seed", "1", "--all-steps"});
  expect(whole, 1, {"executor.hpp:"});
  EXPECT_GT(rows_in(whole.output), 40);
}

TEST_F(ExploreReports, ALongScheduleGoesToAFile) {
  const auto found = search({"every_turn_must_alternate"}, 1, "100000");
  const std::string saved = found["replay"];
  ASSERT_TRUE(saved.starts_with(path("failures"))) << saved;
  const std::string token = found["token"];
  EXPECT_EQ(check::read_file(saved), token + '\n');
  for (const std::string& given :
       {saved, token, file("\xEF\xBB\xBF " + token + "\r\n\r\n", "edited.txt")})
    EXPECT_EQ(search({"every_turn_must_alternate"}, 1, "1", {"--replay", given})["searched"],
              false);
  expect(run({"replay", saved, subjects, "--", "every_turn_must_alternate"}), 1, {"assertion"});
}

TEST_F(ExploreReports, ReplaySendsItsTokensToExplore) {
  const std::string token = search({"lost_update"}, 1, "1000")["replay"];
  expect(run({"replay", token, subjects, "--", "lost_update"}), 1, {"assert(count == 2)"});
  expect(run({"replay", token}), 2, {"give its source or the program too"});
}

TEST_F(ExploreReports, AFindingIsPrintedEvenIfItsFilesCannotBeWritten) {
  expect(report_of("lost_update", {"--failures", file("") + "/folder"}), 1,
         {"cannot write it", "assert(count == 2)", "--replay x1."});
}

}  // namespace
}  // namespace lockstep::tests
