// What a build needs of `explore`: every finding once, baselines, and reports that tools can read.
#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

/// A race, a failed assertion and a deadlock, and with an argument a second race. Its locks are
/// wrapped.
constexpr auto project = R"(#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
pthread_mutex_t first, second;
atomic_int tickets;
int hits, *misses;
void take(pthread_mutex_t* lock) { if (pthread_mutex_lock(lock) != 0) abort(); }
void give(pthread_mutex_t* lock) { if (pthread_mutex_unlock(lock) != 0) abort(); }
void count_hit(void) { ++hits; }
void count_miss(void) { if (misses) ++*misses; }
void* forwards(void* unused) {
  pthread_setname_np(pthread_self(), "forwards");
  count_hit(), count_miss();
  tickets = tickets + 1;
  take(&first);
  take(&second);
  give(&second);
  give(&first);
  return unused;
}
void backwards(void) {
  count_hit(), count_miss();
  tickets = tickets + 1;
  take(&second);
  take(&first);
  give(&first);
  give(&second);
}
void set_up(int count) { misses = count > 1 ? calloc(1, sizeof *misses) : 0; }
int main(int count, char** words) {
  pthread_t thread;
  set_up(count);
  pthread_create(&thread, 0, forwards, 0);
  backwards();
  pthread_join(thread, 0);
  assert(tickets == 2);
}
)";

class ExploreGate : public Explore {
 protected:
  [[nodiscard]] std::string build(const std::string& text,
                                  const std::string& name = "project") const {
    std::filesystem::create_directories(path(name + " source"));
    expect(run({"-w", file(text, name + " source/project.c"), "-o", path(name)}, "bin/lockstep-cc"),
           0, {});
    return path(name);
  }

  [[nodiscard]] process::Command search_with(const process::Command& options,
                                             const std::string& seed = "1") const {
    return process::Command{"explore", program, "--seed", seed, "--schedules", "300"} + options;
  }

  static std::set<std::string> fingerprints_in(const nlohmann::json& result) {
    std::set<std::string> all;
    for (const auto& finding : result.at("findings")) all.insert(finding.at("fingerprint"));
    return all;
  }

  std::string program = build(project);
  const std::set<std::string> three{
      "assertion: main (project.c), assert(tickets == 2) fails",
      "data-race: count_hit (project.c), on hits",
      "deadlock: take (project.c) from backwards from main and take (project.c) from forwards"};
};

TEST_F(ExploreGate, KeepsGoingAndListsEachFindingOnceWithAFingerprintThatLasts) {
  const auto found = json(search_with({"--keep-going"}), 1);
  EXPECT_EQ(fingerprints_in(found), three);
  EXPECT_EQ(found["findings"].size(), 3U);
  EXPECT_EQ(found["schedules"], 300);
  for (const auto& finding : found["findings"]) {
    const auto again = json({"explore", program, "--replay", finding["token"]}, 1);
    EXPECT_EQ(again["fingerprint"], finding["fingerprint"]);
    EXPECT_EQ(again["searched"], false);
  }
  program = build("\n\n\n" + std::string(project), "moved");
  EXPECT_EQ(fingerprints_in(json(search_with({"--keep-going", "--jobs", "2"}, "77"), 1)), three);
  EXPECT_EQ(
      fingerprints_in(json({"explore", program, "--keep-going", "--strategy", "exhaustive"}, 1)),
      three);
}

TEST_F(ExploreGate, ABaselineOfThreePassesUntilThereIsAFourth) {
  const std::string baseline = path("baseline.txt");
  expect(run(search_with({"--save-baseline", baseline})), 1, {"Findings:"});
  expect(run(search_with({"--baseline", baseline}, "2")), 0, {"Known findings:", "No new failure"});
  const auto fourth = json(search_with({"--baseline", baseline, "--", "more"}), 1);
  EXPECT_EQ(fingerprints_in(fourth), std::set<std::string>{"data-race: count_miss (project.c)"});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "in set_up", fourth["details"].get<std::string>());

  const std::string before = check::read_file(baseline);
  expect(run(search_with({"--save-baseline", baseline, "--", "more"})), 1, {});
  EXPECT_TRUE(check::read_file(baseline).starts_with(before));
  const auto mended = json(search_with({"--baseline", baseline}), 0);
  EXPECT_EQ(mended["baseline_not_met"],
            nlohmann::json::array({"data-race: count_miss (project.c)"}));
  EXPECT_EQ(mended["known_findings"], three);
}

TEST_F(ExploreGate, ABaselineMayBeTypedLooselyButNotWrongly) {
  std::string typed = "\xEF\xBB\xBF# ours\r\n\r\n";
  for (const std::string& one : three)
    typed += "  " + std::regex_replace(one, std::regex("data-race:"), "Data-Race :") + " \r\n";
  expect(run(search_with({"--baseline", file(typed, "typed.txt")})), 0, {});
  expect(run(search_with({"--baseline", file("\ndata-rase: f (a.c)\n", "wrong.txt")})), 2,
         {"wrong.txt:2", "data-race"});
  expect(run(search_with({"--baseline", path("absent.txt")})), 2, {"absent.txt"});
}

TEST_F(ExploreGate, SuppressesDeadlocksAndMisusedLocksToo) {
  const auto found = json(search_with({"--keep-going", "--suppressions",
                                       file("race:hits\ndeadlock:backwards\n", "some.txt")}),
                          1);
  EXPECT_EQ(fingerprints_in(found), std::set{*three.begin()});
  program = build(
      "#include <pthread.h>\npthread_mutex_t lock;\nint main(void) { pthread_mutex_unlock(&lock); "
      "}",
      "misuse");
  expect(run(search_with({})), 1, {"does not hold"});
  expect(run(search_with({"--suppressions", file("mutex:main\n", "some.txt")})), 0,
         {"known or suppressed"});
}

TEST_F(ExploreGate, AReportSkipsWrappersAndThePageHasWholeStacks) {
  const std::string others = file(*three.begin() + '\n' + *std::next(three.begin()), "others.txt");
  const auto deadlock = run(search_with({"--baseline", others, "--html", path("page.html")}));
  expect(deadlock, 1,
         {"thread 1 (forwards) waits", "thread 1 (forwards) locked first",
          "project.c:17  take(&first);",
          "was started by main at " + path("project source/project.c:35")});
  EXPECT_EQ(deadlock.output.find("project.c:9"), std::string::npos) << deadlock.output;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "project.c:9, in take",
                      check::read_file(path("page.html")));
}

TEST_F(ExploreGate, GivesStacksAsJsonAndAsSarif) {
  const auto found = json(search_with({"--keep-going", "--sarif", path("found.sarif")}), 1);
  const auto& frame = found["stacks"][0]["frames"][0];
  EXPECT_EQ(frame["function"], "count_hit");
  EXPECT_EQ(frame["file"], path("project source/project.c"));
  EXPECT_EQ(frame["line"], 11);
  const auto log = nlohmann::json::parse(check::read_file(path("found.sarif")));
  EXPECT_EQ(log["version"], "2.1.0");
  const auto& results = log["runs"][0]["results"];
  ASSERT_EQ(results.size(), 3U);
  EXPECT_EQ(results[0]["ruleId"], "data-race");
  EXPECT_EQ(results[0]["locations"][0]["physicalLocation"],
            nlohmann::json(
                {{"artifactLocation", {{"uri", "file://" + path("project%20source/project.c")}}},
                 {"region", {{"startLine", 11}}}}));
  for (const auto& result : results)
    EXPECT_TRUE(three.contains(result["partialFingerprints"]["lockstep/v1"]));
}

TEST_F(ExploreGate, SaysWhatWasReallySearched) {
  const auto functions = json(search_with({"--keep-going", "--functions"}), 1)["functions"];
  EXPECT_EQ(functions["only_alone"], nlohmann::json::array({"set_up (project.c)"}));
  EXPECT_EQ(std::ranges::count(functions["beside_another_thread"], "count_hit (project.c)"), 1);
  expect(run({"explore", subjects, "--schedules", "1", "--", "lost_update", "fixed"}), 0,
         {"only one schedule, which is a run and no search", "in the one schedule that was run"});
}

TEST_F(ExploreGate, ManyAtomicsTakeLittleMemoryAndTooMuchEndsTheSearch) {
  program = build(R"(#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
enum { many = 1000000 };
atomic_long flags[many];
long first;
void* raise_all(void* unused) {
  first = 1;
  for (int i = 0; i < many; ++i) atomic_store_explicit(&flags[i], 1, memory_order_release);
  return unused;
}
int main(int count, char** words) {
  pthread_t thread;
  pthread_create(&thread, 0, raise_all, 0);
  while (count > 1) memset(malloc(1 << 20), 1, 1 << 20), ++flags[0];
  while (!atomic_load_explicit(&flags[many - 1], memory_order_relaxed)) {}
  // What the first store released must have been kept.
  assert(!atomic_load_explicit(&flags[0], memory_order_acquire) || first == 1);
  pthread_join(thread, 0);
})",
                  "many");
  const process::Command limited{"explore", program, "--seed",       "1",  "--schedules", "1",
                                 "--jobs",  "1",     "--max-memory", "200"};
  expect(run(limited), 0, {});
  expect(run(limited + process::Command{"--", "more"}), 3, {"more than 200 MB of memory"});
}

TEST_F(ExploreGate, SpuriousWakeUpsCanBeSwitchedOff) {
  const process::Command only_spurious{"three_waits_all_end_for_no_reason"};
  for (const std::string strategy : {"blend", "exhaustive"})
    passes(only_spurious, "300", {"--strategy", strategy, "--spurious-wakes", "off"});
  program = build(R"(#include <assert.h>
#include <pthread.h>
#include <sched.h>
pthread_mutex_t lock;
pthread_cond_t never;
void* wait_once(void* unused) { pthread_mutex_lock(&lock), pthread_cond_wait(&never, &lock), assert(0); }
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, wait_once, 0);
  for (int i = 0; i < 100; ++i) sched_yield();
})",
                  "wakes");
  expect(run(search_with({})), 1, {"wake for no reason"});
  expect(run(search_with({"--spurious-wakes", "off"})), 0, {});
}

}  // namespace
}  // namespace lockstep::tests
