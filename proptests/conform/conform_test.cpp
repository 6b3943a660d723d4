#include <map>
#include <regex>
#include <set>

#include "lockstep/lockstep.hpp"
#include "proptests/commands/command.hpp"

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

  /// Runs the kit on proptests/ports/Port.java.
  process::Command on_port(process::Command options, const std::string& mistake) {
    const std::string classes = path("classes");
    if (!std::filesystem::exists(classes))
      expect(process::run({"javac", "-d", classes, "spec/ports/jdk/Adapter.java",
                           "spec/ports/jdk/Platform.java", port_source}),
             0, {});
    options.insert(options.begin(), {"conform", "--seed", "1"});
    options.insert(options.end(), {"--", "java", "@spec/ports/jdk/jvm.options",
                                   "-XX:TieredStopAtLevel=1", "-cp", classes, "Port", mistake});
    return options;
  }

  static constexpr const char* port_source = "proptests/ports/Port.java";
};
using FullConform = Conform;

/// Mistakes in Port.java, each with its case and where the report must point.
const std::vector<std::array<std::string, 3>> mistakes{
    {"keep-alive-short", "keep-alive", "Look at: the keep-alive"},
    {"keep-alive-zero", "keep-alive", "Look at: the keep-alive"},
    {"counted-twice", "jdk-no-thread", "Look at: the counters"},
    {"wake-up-restarts-keep-alive", "keep-alive-outlasts-wake-ups", "a wake-up must not move"},
    {"notifies-only-if-empty", "burst-wakes-all", "Look at: the queue's wait"},
    {"slot-released-late", "last-worker-dies", "abrupt-releases before exit-terminates"},
    {"wakes-one-waiter", "termination-wakes-all", "waking every waiter"},
    {"reentrant-worker-lock", "task-shuts-down", "Look at: busy-lock"},
    {"lower-core-wakes-nobody", "lower-core-wakes", "(the last of"},
    {"last-in-first-out", "shutdown-drains", "got [a, c, b]"},
    {"last-in-first-out", "shutdown-drains", "Look at: the queue's order."}};

TEST_F(Conform, PassesARightPortAndCatchesItsMistakes) {
  std::vector<std::jthread> runs;
  runs.reserve(mistakes.size());
  for (const auto& [mistake, name, text] : mistakes)
    runs.emplace_back(
        [words = on_port({"--case", name}, mistake), text] { expect(run(words), 1, {text}); });
  expect(run(on_port({"--rounds", "100"}, "")), 0, {" 0 broke a promise, 0 differ"});
}

TEST_F(Conform, BlamesTheAdapterForAPointThatIsMissingOrUnderALock) {
  expect(run(on_port({}, "point-missing")), 2,
         {"declares queue, but never reported the point offered"});
  expect(run(on_port({}, "point-under-lock")), 2,
         {"reports the point offered while it holds a lock"});
}

TEST_F(Conform, TheJvmsOwnLogDoesNotBreakTheProtocol) {
  expect(process::run({"env", "JAVA_TOOL_OPTIONS=-Xlog:gc", built_command, "conform", "jdk",
                       "--case", "queue-order"}),
         0, {"1 passed"});
}

TEST_F(Conform, APoolKnownToAcceptAMaximumOfZeroIsNotGivenOne) {
  const auto sets_zero = [&](const std::string& faults) {
    expect(run({"conform", "cpp", "--case", "generated", "--seed", "1", "--rounds", "50", "--trace",
                path("trace"), "--known-faults", file(faults, "faults.json")}),
           0, {"1 passed"});
    return check::read_file(path("trace")).find("set_max 0") != std::string::npos;
  };
  EXPECT_TRUE(sets_zero("{}"));
  EXPECT_FALSE(sets_zero(R"({"setters": "A maximum may be 0."})"));
}

TEST_F(Conform, ASkipFailsIfAsked) {
  expect(run(on_port({"--case", "block", "--no-skips"}, "")), 1, {"lacking", "needs block"});
  expect(run({"conform", "cpp", "--case", "block", "--no-skips"}), 0, {"1 passed"});
}

TEST_F(Conform, ALateLookDoesNotPassAKeepAliveOfZero) {
  // Holds back the first question about each of the first $1 pools, as a busy machine may.
  const std::string late_link = file(R"(pools=$1
shift
while read -r line; do
  if [[ $line == pool* ]]; then late=$((pools-- > 0)); fi
  if [[ $line == *counters && $late == 1 ]]; then late=0; sleep 0.3; fi
  echo "$line"
done | "$@")",
                                     "late.sh");
  const auto run_late = [&](const std::string& pools) {
    process::Command words = on_port({"--case", "keep-alive"}, "keep-alive-zero");
    words.insert(std::ranges::find(words, "java"), {"bash", late_link, pools});
    return run(words);
  };
  expect(run_late("1"), 1, {"Look at: the keep-alive"});
  expect(run_late("100"), 3, {"too busy to time the keep-alive"});
}

TEST_F(FullConform, CatchesEveryMistakeOfThePort) {
  const std::string source = check::read_file(port_source);
  const std::regex call(R"re(is\("([a-z-]+)"\))re");
  const std::set<std::string> all(std::sregex_token_iterator(source.begin(), source.end(), call, 1),
                                  {});
  EXPECT_GE(all.size(), 40U);
  auto pool = fixed_thread_pool(4);
  for (const std::string& mistake : all) {
    if (mistake.starts_with("point-")) continue;  // These are the adapter's.
    pool.execute([words = on_port({"--fail-fast", "--rounds", "0"}, mistake)] {
      SCOPED_TRACE(words.back());
      expect(run(words), 1, {"Look at: "});
    });
  }
}

TEST_F(FullConform, GivesTheSameVerdictsTwentyTimesWithEveryCoreBusy) {
  std::vector<std::jthread> spinners;
  spinners.reserve(std::thread::hardware_concurrency());
  for (unsigned i = 0; i < std::thread::hardware_concurrency(); ++i) {
    spinners.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  auto pool = fixed_thread_pool(6);
  const auto twenty_times = [&](const process::Command& words, int status) {
    for (int i = 0; i < 20; ++i) pool.execute([=] { expect(run(words), status, {}); });
  };
  twenty_times({"conform", "cpp", "--rounds", "0"}, 0);
  twenty_times({"conform", "cpp", "--case", "shutdown-wakes-idle", "--bug", "tokio-7922"}, 1);
  for (const auto& [mistake, name, text] : mistakes)
    twenty_times(on_port({"--case", name}, mistake), 1);
}

TEST_F(FullConform, TomcatAndJbossFailOnlyWhereAProgramOrTheirDesignShowsWhy) {
  const auto promises_broken = [](const nlohmann::json& report) {
    std::set<std::string> names;
    for (const auto& row : report["cases"]) {
      if (row.contains("promise")) names.insert(row["name"].get<std::string>());
    }
    return names;
  };
  EXPECT_EQ(promises_broken(judge("tomcat")),
            (std::set<std::string>{"full-vs-shutdown", "jdk-back-out", "jdk-no-thread",
                                   "jdk-pending-future"}));
  EXPECT_EQ(promises_broken(judge("jboss")),
            (std::set<std::string>{"jdk-no-thread", "jdk-pending-future"}));
  std::string jars;
  for (const char* jar :
       {"tomcat10-util", "tomcat10-juli", "jboss-threads", "jboss-logging", "wildfly-common"})
    jars += std::string("/usr/share/java/") + jar + ".jar:";
  const auto java = [&](const std::string& file) {
    return process::run({"java", "-cp", jars, "docs/examples/" + file});
  };
  expect(java("tomcat/Force.java"), 0, {"FAULT"});
  expect(java("tomcat/Inherited.java"), 0,
         {"FAULT: jdk-no-thread", "FAULT: jdk-back-out", "FAULT: jdk-pending-future"});
  expect(java("jboss/Faults.java"), 0, {"FAULT: jdk-no-thread", "FAULT: jdk-pending-future"});
  expect(process::run({"ruby", "docs/examples/ruby/faults.rb"}), 0,
         {"FAULT: caller-runs-after-shutdown", "FAULT: keep-alive"});
}

TEST_F(Conform, TheReadmeShowsTheJdksBackOut) {
  const std::string output = run({"conform", "jdk", "--case", "jdk-back-out"}).output;
  const std::size_t start = output.find("jdk-back-out: ");
  ASSERT_NE(start, std::string::npos) << output;
  EXPECT_PRED_FORMAT2(testing::IsSubstring,
                      output.substr(start, output.find("    main counters") - start) + "```",
                      check::read_file("README.md"));
}

TEST_F(Conform, OnlyABrokenPromiseFailsAPoolThatIsNoPort) {
  expect(run(on_port({"--case", "queue-order", "--promises-only"}, "last-in-first-out")), 0,
         {"differs from the JDK", "1 differ"});
  expect(run(on_port({"--case", "keep-alive", "--promises-only"}, "keep-alive-zero")), 1,
         {"core-floor: ", "1 broke a promise"});
  expect(run(on_port({"--case", "block"}, "")), 3, {"Nothing ran"});
}

TEST_F(Conform, ListsItsCasesTracesTheWireAndSavesAFailingScenario) {
  EXPECT_GT(json({"conform", "--list"}, 0)["cases"].size(), 80U);
  const process::Command faulty{"conform", "cpp", "--bug",    "jdk-pending-future",
                                "--seed",  "1",   "--rounds", "5000"};
  const auto with = [&](const process::Command& more) {
    process::Command words = faulty;
    words.insert(words.end(), more.begin(), more.end());
    return words;
  };
  EXPECT_EQ(json(with({"--fail-fast"}), 1)["cases"].back()["name"], "jdk-pending-future");
  expect(run(with({"--case", "generated", "--save", path("saved.json")})), 1, {"--scenario"});
  expect(run(with({"--scenario", path("saved.json"), "--trace", path("wire")})), 1,
         {"futures-complete"});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "< ready\n", check::read_file(path("wire")));
  expect(run({"conform", "cpp", "--rounds", "20", "--scenario", path("saved.json")}), 0,
         {"in 20 runs"});
  expect(run({"conform", "cpp", "--scenario", file(R"({"clients": [["sleep 1"]]})")}), 2,
         {"sleep 1"});
}

TEST_F(Conform, ACoreSizeThatRaisesTheMaximumDoesNotBreakBounded) {
  const std::string scenario = file(R"({"pool": {"core": 1, "max": 1},
    "clients": [["execute a", "execute b", "execute c", "set_core 3", "execute d"]]})");
  expect(run({"conform", "jboss", "--rounds", "30", "--scenario", scenario}), 0, {"in 30 runs"});
}

TEST_F(Conform, JunitReportsAnAdaptersNonsenseAsAnErrorInPlainAscii) {
  expect(run({"conform", "--junit", path("junit.xml"), "--", "printf", R"(\377<\357\277\277\n)"}),
         2, {});
  const std::string xml = check::read_file(path("junit.xml"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, R"(failures="0" errors="1")", xml);
  EXPECT_TRUE(std::ranges::all_of(xml, [](unsigned char c) { return c < 0x80; })) << xml;
}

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
            (std::set<std::string>{"admission-grow", "block", "block-many", "grow-prefers-idle",
                                   "raise-max-grows", "raise-max-unblocks", "scheduled",
                                   "timeout-vs-growing"}));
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
      {"block-many", {"no-wake-blocked-callers"}},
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
            if (is_of_stale_entry(run({"bugs", words.back()}))) return;
            expect(run(words), 1, {"Look at: "});
          }));
    }
  }
  for (const auto& finished : runs) finished.get();
  constexpr std::size_t beyond_the_protocol = 32;  // Timers, continuations, groups and the like.
  EXPECT_GE(5 * runs.size(), 4 * (json({"bugs"}, 0)["bugs"].size() - beyond_the_protocol));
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
      {ready + "while read a b; do [ $a = ping ] && echo pong || echo done $a perhaps; done",
       "not a result of execute"},
      {ready + "echo at w1 before nobody; wait", "no such task"},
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
