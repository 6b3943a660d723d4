// Every checker must be seen to fail: this program is built from the catalogue's copy.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "check/judge/monitor.hpp"
#include "check/report/report.hpp"
#include "check/run/search.hpp"
#include "faults/catalogue/bug_switch.hpp"
#include "faults/catalogue/catalogue.hpp"
#include "faults/catalogue/source_text.hpp"
#include "model/promises.hpp"

namespace lockstep::check {
namespace {

const std::vector<CatalogueEntry>& catalogue() {
  static const auto entries = load_catalogue("proptests/bugs");
  return entries;
}

std::vector<std::string> names(bool harmless) {
  std::vector<std::string> all;
  for (const CatalogueEntry& entry : catalogue()) {
    if (entry.trips_alarm() || entry.name.starts_with("planted-")) continue;
    if (entry.is_harmless() == harmless) all.push_back(entry.name);
  }
  return all;
}

class Planted : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!why_stale(GetParam()).empty()) GTEST_SKIP();
    ASSERT_TRUE(switch_on(GetParam()));
  }
};
class Bug : public Planted {};
class Harmless : public Planted {};

TEST_P(Bug, PinnedRunBreaksItsPromise) {
  const CatalogueEntry& entry = find_entry(catalogue(), GetParam());
  const Replayed replayed = replay(load_saved_run(entry.pinned));
  ASSERT_TRUE(replayed.fits()) << "./run bugs --refresh";
  EXPECT_EQ(replayed.result.failure.value_or(kernel::Failure{}).kind, entry.promise);
}

TEST_P(Bug, IsFoundBlind) {
  EXPECT_TRUE(sample({.seed = 1, .schedules = 1'000'000, .harm_only = true}).finding);
}

TEST_P(Harmless, BreaksNothingInAnExhaustiveSearch) {
  // Between them: two workers idle at shutdown, a task that races the last timeout, and a worker
  // that is born during either shutdown.
  const std::vector scenarios{
      load_scenario("spec/scenarios/back-out.json"),
      load_scenario("spec/scenarios/last-worker-retires.json"),
      parse_scenario(
          R"({"pool": {"core": 2, "max": 2}, "clients": [["prestart", "prestart", "execute a", "shutdown"]]})"),
      parse_scenario(
          R"({"pool": {"core": 1, "max": 1}, "clients": [["execute a"], ["shutdown"]], "tasks": {"a": ["counters"]}})"),
      parse_scenario(
          R"({"pool": {"core": 1, "max": 1}, "clients": [["execute a"], ["shutdown_now"]], "tasks": {"a": ["wait_for_stop"]}})")};
  const SearchResult result = exhaust({.scenarios = scenarios, .harm_only = true}, 3);
  EXPECT_TRUE(result.finished);
  EXPECT_FALSE(result.finding);
}

std::string test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}
INSTANTIATE_TEST_SUITE_P(Catalogue, Bug, testing::ValuesIn(names(false)), test_name);
INSTANTIATE_TEST_SUITE_P(Catalogue, Harmless, testing::ValuesIn(names(true)), test_name);

TEST(Alarms, EachIsTrippedByItsFault) {
  for (const CatalogueEntry& entry : catalogue()) {
    if (!entry.trips_alarm() || !why_stale(entry.name).empty()) continue;
    ASSERT_TRUE(switch_on(entry.name));
    // One fault may trip several alarms, and only the first counts in each run.
    bool tripped = false;
    for (std::uint64_t seed = 1; seed <= 200 && !tripped; ++seed) {
      const auto finding =
          sample({.seed = seed, .schedules = 20'000, .follow_table = follows_table(entry.name)})
              .finding.value_or(Finding{});
      tripped = finding.outcome.failure.value_or(kernel::Failure{}).message.find(entry.alarm) !=
                std::string::npos;
    }
    EXPECT_TRUE(tripped) << entry.name;
  }
}

TEST(Alarms, TwoSwappedReadsAreCaughtThoughNoPromiseBreaks) {
  ASSERT_TRUE(switch_on("alarm-off-table"));
  EXPECT_FALSE(sample({.seed = 1, .schedules = 50'000, .follow_table = false}).finding);
  const auto finding = sample({.seed = 1, .schedules = 50'000}).finding.value_or(Finding{});
  EXPECT_EQ(finding.outcome.failure.value_or(kernel::Failure{}).kind, "off-table");
}

TEST(Alarms, AWrongReasonIsCaughtWhicheverCallIsRejected) {
  ASSERT_TRUE(switch_on("planted-wrong-reason"));
  for (const std::string call : {"execute a", "submit a", "invoke_all a b", "invoke_any a b"}) {
    const Scenario scenario = parse_scenario(
        R"({"pool": {"core": 1, "max": 1}, "clients": [["shutdown", ")" + call + R"("]]})");
    const auto finding =
        sample({.scenarios = {scenario}, .seed = 1, .schedules = 1}).finding.value_or(Finding{});
    EXPECT_EQ(finding.outcome.failure.value_or(kernel::Failure{}).message,
              "a rejection gives the wrong reason")
        << call;
  }
}

TEST(Rare, ARepeatOutlivesAPoolThatDoesNotDropIt) {
  ASSERT_TRUE(switch_on("planted-repeat-outlives-pool"));
  const auto finding =
      sample({.scenarios = {load_scenario("proptests/scenarios/repeat-meets-tidy.json")},
              .seed = 1,
              .schedules = 1'000'000,
              .sampling = kernel::Sampling::pairs})
          .finding;
  EXPECT_EQ(finding.value_or(Finding{}).kind(), "no-stranding");
}

TEST(Alarms, EachInTheMonitorHasAFault) {
  for (const Monitor::AlarmKind& alarm : Monitor::alarms) {
    EXPECT_EQ(
        std::ranges::count(catalogue(), "alarm-" + std::string(alarm.name), &CatalogueEntry::name),
        1)
        << alarm.name;
  }
}

// The other tests pass over an entry that does not.
TEST(Entries, EachStillAppliesToTheLibrary) {
  for (const CatalogueEntry& entry : catalogue()) EXPECT_EQ(why_stale(entry.name), "");
}

TEST(Entries, CoverEveryPromiseAndEveryGuardInTheSource) {
  for (const std::string_view promise : model::promise_names) {
    EXPECT_GT(std::ranges::count(catalogue(), promise, &CatalogueEntry::promise), 0) << promise;
  }
  const std::map<std::string, std::string> named_for_the_jdk{
      {"throw-only-with-task", "jdk-throws-yet-runs"},
      {"dropped-task-cancels", "jdk-pending-future"}};
  const std::string guide = read_file("docs/porting.md");
  std::size_t guards = 0;
  for (const auto& file : headers_in("src/lockstep")) {
    std::istringstream words(read_file("src/lockstep" / file));
    for (std::string word; words >> word;) {
      if (!word.starts_with('[') || !word.ends_with(']') || word.find('-') == std::string::npos)
        continue;
      const std::string guard = word.substr(1, word.size() - 2);
      const std::string entry =
          named_for_the_jdk.contains(guard) ? named_for_the_jdk.at(guard) : "no-" + guard;
      EXPECT_EQ(std::ranges::count(catalogue(), entry, &CatalogueEntry::name), 1) << guard;
      EXPECT_NE(guide.find(" `" + guard + '`'), std::string::npos) << guard;
      ++guards;
    }
  }
  EXPECT_GE(guards, guard_names().size());
}

TEST(Entries, BackOutShrinksToTwoTasksAndAShutdownOnOneScreen) {
  switch_on("jdk-back-out");
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const auto finding = sample({.seed = seed, .schedules = 1'000'000, .harm_only = true}).finding;
    ASSERT_TRUE(finding);
    const Finding shrunk = shrink(finding.value_or(Finding{}), /*harm_only=*/true, /*rename=*/true);
    EXPECT_EQ(shrunk.scenario.tasks.size(), 2U);
    EXPECT_EQ(shrunk.scenario.action_count(), 3U);
    std::istringstream report(
        text_report(replay({shrunk.scenario, "jdk-back-out", shrunk.outcome.recording}), "./run"));
    int lines = 0;
    for (std::string line; std::getline(report, line); ++lines)
      EXPECT_LE(line.size(), 100U) << line;
    EXPECT_LE(lines, 40);
  }
}

}  // namespace
}  // namespace lockstep::check
