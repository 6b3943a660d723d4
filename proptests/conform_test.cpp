#include <map>
#include <set>

#include "command.hpp"
#include "lockstep/lockstep.hpp"

namespace lockstep::tests {
namespace {

class Conform : public Command {
 protected:
  static std::set<std::string> cases(const nlohmann::json& report, const std::string& verdict) {
    std::set<std::string> names;
    for (const auto& row : report["cases"]) {
      if (row["verdict"] == verdict) names.insert(row["name"].get<std::string>());
    }
    return names;
  }

  static nlohmann::json judge(const std::string& port) {
    return json({"conform", port, "--seed", "1", "--rounds", "300"}, 0);
  }
};

TEST_F(Conform, OurPoolPassesEverything) {
  const auto report = judge("cpp");
  EXPECT_EQ(cases(report, "pass").size(), report["cases"].size());
}

TEST_F(Conform, TheJdkShowsItsFiveFaultsAndNoOther) {
  const auto report = judge("jdk");
  EXPECT_EQ(cases(report, "known"),
            (std::set<std::string>{"jdk-back-out", "jdk-discard-oldest", "jdk-no-thread",
                                   "jdk-pending-future", "jdk-throws-yet-runs"}));
  EXPECT_EQ(cases(report, "skipped"),
            (std::set<std::string>{"admission-grow", "block", "timeout-vs-growing"}));
}

TEST_F(Conform, RubyDiffersWhereItIsListed) {
  const auto report = judge("ruby");
  EXPECT_EQ(cases(report, "known").size(), 4U);
  EXPECT_TRUE(cases(report, "skipped").contains("jdk-back-out"));
}

TEST_F(Conform, TheReproducersShowEachFaultOfTheJdk) {
  int programs = 0;
  for (const auto& program : std::filesystem::directory_iterator("docs/examples/jdk")) {
    expect(process::run({"java", program.path()}), 0, {"FAULT"});
    ++programs;
  }
  EXPECT_EQ(programs, 5);
}

TEST_F(Conform, CatchesTheCatalogue) {
  const std::map<std::string, std::vector<std::string>> caught_by{
      {"block", {"elasticsearch-104580"}},
      {"core-zero", {"no-fallback-worker"}},
      {"execute-vs-shutdown", {"no-recheck-after-offer", "no-remove-terminates"}},
      {"failed-start", {"no-failed-start-releases"}},
      {"idle-vs-execute", {"no-look-before-sleep"}},
      {"idle-vs-two-tasks", {"no-looker-passes-on"}},
      {"jdk-back-out",
       {"jdk-back-out", "no-last-slot-answers", "no-shutdown-admits-drainer",
        "no-terminate-waits-for-queue"}},
      {"jdk-discard-oldest", {"jdk-discard-oldest", "shenyu-6610"}},
      {"jdk-no-thread",
       {"jdk-no-thread", "no-exiting-worker-carries-on", "no-fail-when-no-thread"}},
      {"jdk-pending-future", {"jdk-pending-future", "p3c-889"}},
      {"jdk-throws-yet-runs", {"jdk-throws-yet-runs", "tokio-8406"}},
      {"late-worker-backs-out",
       {"no-failed-start-terminates", "no-recheck-under-lock", "no-state-recheck-on-retry"}},
      {"queue-frees-room", {"no-reread-far-end"}},
      {"replacement-vs-prestart", {"no-reserve-by-cas"}},
      {"shutdown-drains", {"no-busy-lock", "no-exit-terminates", "no-shutdown-drains"}},
      {"shutdown-twice", {"state-goes-back"}},
      {"shutdown-wakes-idle", {"tokio-7922"}},
      {"stop-before-start", {"no-stop-interrupts"}},
      {"throw-above-core", {"no-abrupt-replaced"}},
      {"throw-keeps-pool", {"icinga2-870", "no-abrupt-releases"}},
      {"timeout-vs-execute", {"no-minimum-one", "smartthreadpool-26"}},
      {"timeout-vs-growing", {"elasticsearch-124667", "elasticsearch-93443"}},
      {"two-drain-one-task", {"no-pass-the-interrupt"}},
      {"worker-vs-shutdown", {"no-clear-stale-interrupt", "threadly-204"}}};
  // Side by side, because most of them wait out the kit's patience.
  auto pool = fixed_thread_pool(6);
  std::vector<Future<void>> runs;
  for (const auto& [name, bugs] : caught_by) {
    for (const std::string& bug : bugs) {
      runs.push_back(
          pool.submit([words = process::Command{"conform", "cpp", "--case", name, "--bug", bug}] {
            SCOPED_TRACE(words.back());
            expect(run(words), 1, {"Look at: "});
          }));
    }
  }
  for (const auto& finished : runs) finished.get();
  EXPECT_GE(5 * runs.size(), 4 * json({"bugs"}, 0)["bugs"].size());
}

TEST_F(Conform, AKnownFaultMustShow) {
  const process::Command listed{"conform",        "cpp",
                                "--case",         "jdk-throws-yet-runs",
                                "--known-faults", file(R"({"jdk-throws-yet-runs": "ours"})"),
                                "--junit",        path("junit.xml")};
  expect(run(listed), 1, {"gone", "did not fail"});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "failures=\"1\"", check::read_file(path("junit.xml")));
  process::Command faulty = listed;
  faulty.insert(faulty.end(), {"--bug", "jdk-throws-yet-runs"});
  expect(run(faulty), 0, {"1 known faults"});
  expect(run({"conform", "cpp", "--known-faults", file(R"({"abrot": "why"})")}), 2,
         {"given.json", "did you mean \"abort\""});
}

TEST_F(Conform, ABadAdapterIsRefusedAndLeavesNoProcess) {
  const std::string ready = "echo hello 1; read line; echo ready; ";
  const std::map<std::string, std::string> adapters{
      {"exit 3", "status 3"},
      {"echo Starting up; wait", "hello 1"},
      {"echo hello 2; wait", "version 1"},
      {"echo hello 1 futurs; wait", "did you mean \"futures\""},
      {"tr '\\0' x </dev/zero", "more than 1000 bytes"},
      {ready + "wait", "hangs"},
      {ready + "kill -SEGV $$", "status 139"},
      {ready + "echo done main perhaps; wait", "not a result of counters"},
      {ready + "echo at w1 lunch; wait", "no such point"},
      {ready + "yes at w1 empty", "stopped reading"}};
  for (const auto& [script, message] : adapters) {
    // Its child holds a lock for as long as it lives.
    const std::string lock = path("lock");
    const std::string child = "exec 9>\"$0\"; flock 9; sleep 1000 >/dev/null 2>&1 & ";
    expect(run({"conform", "--", "sh", "-c", child + script, lock}), 2, {message});
    EXPECT_EQ(process::run({"flock", "--wait", "60", lock, "true"}).status, 0) << script;
  }
  expect(run({"conform", "--", path("absent")}), 2, {"cannot run"});
}

}  // namespace
}  // namespace lockstep::tests
