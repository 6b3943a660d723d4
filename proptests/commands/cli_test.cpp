#include <sstream>

#include "command.hpp"

namespace lockstep::tests {
namespace {

using Cli = Command;
TEST_F(Cli, CheckRefusesFilesThatWereSavedWithDifferentBugs) {
  expect(run({"check", "proptests/bugs/pinned/jdk-back-out.json", "spec/scenarios/back-out.json"}),
         2, {"not all saved with the same bug"});
}

TEST_F(Cli, ATokenOfAnyToolOpensOrIsSentToItsTool) {
  const std::string token = json({"check", "--bug", "no-minimum-one", "--seed", "1"}, 1)["replay"];
  const std::string in_file =
      file(token.substr(0, 9) + "\r\n" + token.substr(9) + '\n', "pool.token");
  expect(run({"replay", in_file}), 1, {token});
  expect(run({"explore", "docs/examples/explore/cache.cpp", "--replay", in_file}), 2,
         {"the pool's checker"});
  const std::string of_sim = "sim2.YSTt150820381c641f341f0800OJDKb0427t";
  for (const std::string& given : {of_sim, file(of_sim, "sim.token")})
    expect(run({"replay", given}), 2, {"LOCKSTEP_REPLAY"});
}

using FullCompilers = Command;

const process::Command find_back_out{"check", "--bug",       "jdk-back-out", "--seed",
                                     "1",     "--schedules", "1000000"};

TEST_F(Cli, APassSaysWhatWasCovered) {
  expect(run({"check", "--seed", "1", "--schedules", "100"}), 0,
         {"Ran 100 schedules", "fallback-worker", "sampled"});
  const auto result =
      json({"check", "spec/scenarios/back-out.json", "--seed", "1", "--schedules", "100"}, 0);
  EXPECT_EQ(result["verdict"], "pass");
  EXPECT_EQ(result["schedules"], 100);
  EXPECT_TRUE(result["steps"] > 100 && result["seconds"].is_number());
}

TEST_F(Cli, AnExhaustiveSearchSaysWhetherItFinished) {
  const process::Command search{"check", "spec/scenarios/back-out.json", "--strategy",
                                "exhaustive"};
  expect(run(search), 0, {"The search finished", "at most 2 preemptions"});
  expect(run(search + process::Command{"--schedules", "10"}), 3, {"cut short"});
  EXPECT_EQ(json(search + process::Command{"--schedules", "10"}, 3)["verdict"], "unfinished");
  const process::Command unbounded{
      "check",
      file(R"({"pool": {"core": 1, "max": 1}, "clients": [["execute a"], ["shutdown"]]})"),
      "--strategy",
      "exhaustive",
      "--preemptions",
      "none",
      "--clock",
      "ordered"};
  expect(run(unbounded), 0, {"every promise holds in all"});
}

TEST_F(Cli, AFailureOfASearchWithNoBoundReplaysFromItsTokenAndItsFile) {
  const auto found = json(
      {"check", "spec/scenarios/back-out.json", "--bug", "jdk-back-out", "--strategy", "exhaustive",
       "--preemptions", "none", "--clock", "ordered", "--save", path("run.json")},
      1);
  for (const std::string& run : {found["replay"].get<std::string>(), path("run.json")})
    EXPECT_EQ(json({"replay", run}, 1)["promise"], "no-stranding");
}

TEST_F(Cli, AFailureReplaysFromItsTokenAndItsFile) {
  const auto found = json(
      find_back_out + process::Command{"--save", path("run.json"), "--failures", path("kept")}, 1);
  EXPECT_EQ(found["promise"], "no-stranding");
  EXPECT_EQ(json(find_back_out + process::Command{"--jobs", "3"}, 1)["replay"], found["replay"]);
  const auto replayed = run({"replay", found["replay"]});
  expect(replayed, 1, {"Broken promise no-stranding", found["replay"]});
  EXPECT_EQ(run({"replay", path("run.json")}).output, replayed.output);
  EXPECT_TRUE(run(find_back_out).output.ends_with(replayed.output));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path("kept")), {}), 2);
  expect(run({"check", path("run.json"), "--seed", "1", "--schedules", "1000"}), 1,
         {"no-stranding"});
}

TEST_F(Cli, ARunThatNoLongerFitsIsSearchedAgain) {
  auto saved = nlohmann::json::parse(check::read_file("proptests/bugs/pinned/jdk-back-out.json"));
  saved["fingerprint"] = 1;
  expect(run({"replay", file(saved.dump())}), 1,
         {"no longer fits", "searched again", "Broken promise no-stranding"});
  expect(run({"replay", "--search", path("given.json")}), 1, {"no-stranding"});
  saved.erase("bug");
  expect(run({"replay", file(saved.dump())}), 0, {"searched again", "No sampled"});
  saved["version"] = 3;
  expect(run({"replay", file(saved.dump())}), 2, {"format version 3"});
}

TEST_F(Cli, WhatTheFirstFormatStoredStillOpens) {
  for (const std::string& stored :
       {std::string("proptests/formats/1.json"), check::read_file("proptests/formats/1.token")}) {
    const auto result = json({"replay", "--search", stored}, 1);
    EXPECT_EQ(result["promise"], "no-stranding");
    EXPECT_EQ(json({"replay", stored}, 1)["promise"], "no-stranding");
  }
}

TEST_F(Cli, EveryRunThatAReleasePinnedStillShowsItsPromise) {
  // Each file has the tokens that are not in the one before. A token that is marked `exact` must
  // replay its own schedule. One that is `searched` may be shown by another run.
  for (const char* release : {"1", "2", "3"}) {
    std::istringstream lines(
        check::read_file("proptests/formats/" + std::string(release) + ".pinned"));
    int runs = 0;
    for (std::string promise, token, fit; lines >> promise >> token >> fit; ++runs) {
      const auto replayed =
          run({"replay", "--json", token}, "bin/lockstep", process::Errors::dropped);
      if (is_of_stale_entry(replayed)) continue;
      const auto result = nlohmann::json::parse(replayed.output);
      EXPECT_EQ(replayed.status, 1) << token;
      EXPECT_EQ(result["promise"], promise) << token;
      EXPECT_TRUE(fit != "exact" || result["searched"] == false)
          << token << " no longer fits exactly";
    }
    EXPECT_GE(runs, *release == '3' ? 33 : 47);
  }
  EXPECT_EQ(json({"replay", "proptests/formats/2.json"}, 1)["promise"], "no-stranding");
}

TEST_F(Cli, ARunOfABugThatIsGoneGoesToItsReplacementOrSaysThatThereIsNone) {
  const std::string token = "v2.no-announce-then-look.110a0000011011210200a023e10600PBHYqho40i";
  const auto replaced = json({"replay", token}, 1);
  EXPECT_EQ(replaced["replaced_by"], "no-listen-then-look");

  for (const char* folder : {"bin", "share/lockstep/bugs/retired"})
    std::filesystem::create_directories(path(folder));
  std::filesystem::copy(built_command, path("bin"));
  check::write_file(path("share/lockstep/bugs/retired/entries.json"),
                    R"({"no-announce-then-look": ""})");
  expect(process::run({path("bin/lockstep"), "replay", token}), 0,
         {"no entry replaced it", R"(["submit a", "get a"])"});
}

TEST_F(Cli, TheModelRefusesAStep) {
  const auto found =
      json({"check", "--bug", "alarm-refused-step", "--seed", "1", "--schedules", "100000"}, 1);
  expect(run({"replay", found["replay"]}), 1, {"the model does not allow \"retire\""});
}

TEST_F(Cli, TasksMayNestAsDeepAsAScenarioAllows) {
  nlohmann::json scenario{{"pool", {{"core", 1}, {"queue", 0}, {"rejection", "caller_runs"}}},
                          {"clients", {{"execute t0"}}}};
  for (int i = 0; i < 1998; ++i) {
    scenario["tasks"]['t' + std::to_string(i)] = {"execute t" + std::to_string(i + 1)};
  }
  expect(run({"check", file(scenario.dump()), "--schedules", "3"}), 0, {"Every promise held"});
}

TEST_F(Cli, WhatCouldNotBeFinishedOrWrittenIsSaid) {
  const auto in_shell = [](const std::string& script) {
    return process::run({"sh", "-c", script, LOCKSTEP_BUILD "/bin/lockstep"});
  };
  expect(in_shell("$0 check --schedules 10 >/dev/full"), 2, {"cannot write"});
  expect(in_shell("$0 --help >/dev/full"), 2, {"cannot write"});
  const std::string wide = file(R"({"pool": {"core": 200, "max": 200}, "clients": [[)" +
                                repeat("\"prestart\",", 199) + "\"prestart\"]]}");
  expect(in_shell("ulimit -v 60000; $0 check --jobs 1 --schedules 10 " + wide), 3,
         {"out of memory"});
  const auto unsaved = json(find_back_out + process::Command{"--save", "/dev/full"}, 2);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "replay v2.jdk-back-out.", unsaved["error"]);
  expect(run(find_back_out + process::Command{"--save", path("x"), "--html", path("./x")}), 2,
         {"the same file"});
  const std::string own = file(R"({"clients": [["execute a"]]})", "own.json");
  expect(run({"check", own, "--save", own}), 2, {"would be overwritten"});
}

TEST_F(Cli, ACrashInTheLibraryHasAToken) {
  const auto found =
      json({"check", "--bug", "planted-crash", "--seed", "1", "--schedules", "100000"}, 1);
  EXPECT_EQ(found["promise"], "crash");
  expect(run({"replay", found["replay"]}), 1, {"aborted", "CRASHES HERE"});
}

TEST_F(Cli, NamesInAPageStayText) {
  const std::string scenario =
      file(R"({"pool": {"core": 0, "max": 1}, "clients": [["execute </script><b>&"]]})");
  expect(run({"check", scenario, "--bug", "no-fallback-worker", "--html", path("page.html")}), 1,
         {});
  const std::string page = check::read_file(path("page.html"));
  EXPECT_EQ(page.find("</script><b>"), std::string::npos);
  EXPECT_NE(page.find("&#60;/script&#62;&#60;b&#62;&#38;"), std::string::npos);
}

TEST_F(Cli, BugsListsAndShowsEntries) {
  expect(run({"bugs"}), 0, {"jdk-back-out", "no-stranding"});
  expect(run({"bugs", "no-minimum-one"}), 0, {"- !queue_.empty()", "Broken promise"});
}

TEST_F(FullCompilers, GiveTheSameBytesForEveryToken) {
  const std::string clang_debug = "../debug/bin/lockstep-bugs";
  const auto bugs = json({"bugs"}, 0)["bugs"];
  ASSERT_GT(bugs.size(), 40U);
  for (const auto& bug : bugs) {
    const auto release = run({"replay", "--all-steps", bug["replay"]});
    expect(release, 1, {bug["promise"]});
    EXPECT_EQ(run({"replay", "--all-steps", bug["replay"]}, clang_debug).output, release.output);
  }
  EXPECT_EQ(json(find_back_out, 1, clang_debug)["replay"], json(find_back_out, 1)["replay"]);
}

}  // namespace
}  // namespace lockstep::tests
