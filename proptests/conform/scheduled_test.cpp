// The case `scheduled`: ports on the kit's scheduler.
#include "lockstep/lockstep.hpp"
#include "proptests/commands/command.hpp"

namespace lockstep::tests {
namespace {

class Scheduled : public Command {
 protected:
  static process::Command kit(const process::Command& options, const process::Command& port) {
    process::Command words{"conform", "--case", "scheduled", "--jobs", "1", "--failures", ""};
    words.insert(words.end(), options.begin(), options.end());
    words.insert(words.end(), port.begin(), port.end());
    return words;
  }

  /// The Rust port, with each of `mistakes` behind a switch: the adapter's argument.
  std::string build_rust(const nlohmann::json& mistakes) {
    const std::filesystem::path folder = path("rust");
    copy("spec/ports/rust", folder, std::filesystem::copy_options::recursive);
    for (const auto& [name, changes] : mistakes.items()) {
      for (const auto& change : changes) plant(folder / "pool" / change["file"], name, change);
    }
    check::write_file(folder / "adapter.rs",
                      check::read_file(folder / "adapter.rs") +
                          "fn is_on(name: &str) -> bool { std::env::args().nth(1).is_some_and(|on| "
                          "on == name) }");
    expect(process::run({"rustc", "--edition", "2024", "--cfg", "lockstep", "-Copt-level=1",
                         "-Awarnings", folder / "adapter.rs", "-o", folder / "adapter"}),
           0, {});
    return folder / "adapter";
  }

  /// A change replaces an expression or a statement, or adds statements behind some text.
  static void plant(const std::filesystem::path& file, const std::string& name,
                    const nlohmann::json& change) {
    std::string source = check::read_file(file);
    const std::string find = change["find"];
    const std::size_t at = source.find(find, source.find(change.value("after", "")));
    ASSERT_NE(at, std::string::npos) << name;
    const std::string if_on = "if crate::is_on(\"" + name + "\") { ";
    std::string text = change.contains("then")
                           ? find + if_on + change.value("then", "") + " }"
                           : if_on + change.value("replace", "") + " } else { " + find + " }";
    if (!change.contains("then") && !find.ends_with(';')) text = '(' + text + ')';
    check::write_file(file, source.replace(at, find.size(), text));
  }

  static nlohmann::json rust_mistakes() {
    return nlohmann::json::parse(check::read_file("proptests/ports/rust-mistakes.json"));
  }

  process::Command java_port(const std::string& mistake) {
    expect(process::run({"javac", "-d", path("classes"), "spec/ports/jdk/Adapter.java",
                         "spec/ports/jdk/Platform.java", "proptests/ports/Port.java"}),
           0, {});
    return {"--",
            "java",
            "-Dlockstep=true",
            "@spec/ports/jdk/jvm.options",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            path("classes"),
            "Port",
            mistake};
  }

  void finds_rust_mistakes(const nlohmann::json& mistakes) {
    const std::string adapter = build_rust(mistakes);
    for (const auto& [name, changes] : mistakes.items())
      finds({"--", adapter, name}, "1", "100000");
  }

  static void finds(const process::Command& port, const char* seed, const char* schedules) {
    SCOPED_TRACE(port.back());
    expect(run(kit({"--seed", seed, "--schedules", schedules}, port)), 1, {"--replay v2.port."});
  }
};
using FullScheduled = Scheduled;

TEST_F(Scheduled, PassesTheRustPortInEveryCase) {
  const auto report = json({"conform", "rust", "--seed", "1", "--rounds", "200", "--jobs", "1"}, 0);
  EXPECT_EQ(report["cases"].back()["runs"], 2000);
  EXPECT_EQ(report["cases"].back()["verdict"], "pass");
}

TEST_F(Scheduled, FindsRacingMistakesOfTheRustPort) {
  nlohmann::json some;
  for (const char* name : {"advance-by-load-and-store", "drain-before-stop", "back-out-strands"})
    some[name] = rust_mistakes()[name];
  finds_rust_mistakes(some);
}

TEST_F(FullScheduled, FindsEachRacingMistakeOfTheRustPort) {
  EXPECT_GE(rust_mistakes().size(), 20U);
  finds_rust_mistakes(rust_mistakes());
}

TEST_F(Scheduled, AFailureNamesThePortsLinesAndReplays) {
  const std::string name = "wake-with-no-lock";
  const process::Command port{"--", build_rust({{name, rust_mistakes()[name]}}), name};
  const auto found = json(kit({"--seed", "1", "--schedules", "50000"}, port), 1)["cases"][0];
  EXPECT_EQ(found["promise"], "terminates");
  for (const char* text : {"client 1", "worker 1", "queue.rs:", "executor.rs:"})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, text, found["transcript"].dump());
  EXPECT_EQ(json(kit({"--seed", "1", "--schedules", "50000"}, port), 1)["cases"][0], found);
  EXPECT_EQ(json(kit({"--replay", found["replay"]}, port), 1)["cases"][0]["transcript"],
            found["transcript"]);
  expect(run(kit({"--replay", found["replay"]}, {"--", port[1]})), 0, {"no longer fits"});
  expect(run({"replay", found["replay"]}), 2, {"conform --replay"});
}

TEST_F(Scheduled, SearchesAScenarioToTheEnd) {
  const process::Command search{"--strategy", "exhaustive", "--preemptions",
                                "1",          "--scenario", "spec/scenarios/back-out.json"};
  expect(run(kit(search, {"cpp"})), 0, {"every schedule with at most 1 preemption"});
  expect(run(kit(search, {"cpp", "--bug", "jdk-back-out"})), 1, {"no-stranding"});
  expect(run(kit(search, {"cpp", "--schedules", "3"})), 3, {"cut short"});
}

TEST_F(Scheduled, EveryStrategyFindsABug) {
  for (const char* strategy : {"random", "pct", "pos", "place", "pairs"}) {
    expect(run(kit({"--strategy", strategy, "--seed", "1", "--schedules", "20000", "--scenario",
                    "spec/scenarios/back-out.json"},
                   {"cpp", "--bug", "no-recheck-after-offer"})),
           1, {"--replay"});
  }
}

TEST_F(Scheduled, PassesTheJavaPortAndFindsARaceInIt) {
  expect(run(kit({"--seed", "1", "--schedules", "1000"}, java_port(""))), 0,
         {"1000 sampled schedules"});
  expect(run(kit({"--seed", "1", "--schedules", "20000"}, java_port("no-recheck"))), 1,
         {"Port.java:"});
}

TEST_F(Scheduled, AThreadThatBlocksOutsideThePlatformIsNamed) {
  const nlohmann::json parks{{"file", "executor.rs"},
                             {"find", "worker.set(Activity::Busy);"},
                             {"then", "std::thread::park();"}};
  const auto result =
      run(kit({"--schedules", "100", "--scenario", file(R"({"clients": [["execute a"]]})")},
              {"--", build_rust({{"parks", {parks}}}), "parks"}));
  expect(result, 2, {"worker 1 blocks outside the platform, after lock at executor.rs:"});
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "deadlock", result.output);
}

TEST_F(Scheduled, AnAdapterThatBreaksTheTurnsIsRefused) {
  const std::string ready = "echo hello 1 platform; read line; read line; echo ready; read line; ";
  const std::map<std::string, std::string> adapters{
      {"echo ask w9 x:1 load 1", "it is the turn of c1"},
      {"echo ask c1 x:1 fly 1", "an operation with its operands"},
      {"echo ask c1 x:1 join w9", "no such thread"},
      {"echo ask c1 x:1 sleep soon", "not a whole number"}};
  const std::string scenario = file(R"({"clients": [["execute a"]]})");
  for (const auto& [script, message] : adapters)
    expect(run(kit({"--scenario", scenario}, {"--", "sh", "-c", ready + script + "; read line"})),
           2, {message});
}

TEST_F(FullScheduled, FindsTheEntriesOfTheCatalogueThatNoFixedCaseCan) {
  for (const char* bug :
       {"no-retire-by-cas", "no-stop-recheck", "bs-thread-pool-93", "no-waiting-workers-go-on"}) {
    for (const char* seed : {"1", "2", "3"}) finds({"cpp", "--bug", bug}, seed, "10000");
  }
}

TEST_F(FullScheduled, AccusesNoRightPort) {
  for (const process::Command& port : {process::Command{"cpp"}, {"rust"}, java_port("")})
    expect(run(kit({"--seed", "1", "--schedules", "100000"}, port)), 0,
           {"100000 sampled schedules"});
}

}  // namespace
}  // namespace lockstep::tests
