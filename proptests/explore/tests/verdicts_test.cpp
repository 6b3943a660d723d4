// No correct program is accused, and no wrong one passes in silence.
#include <sstream>

#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

const std::string runtime_folder = LOCKSTEP_BUILD "/lib";

constexpr auto racing_program = R"(#include <pthread.h>
int hits;
void* count(void* unused) { ++hits; return unused; }
int main(void) {
  pthread_t other;
  pthread_create(&other, 0, count, 0);
  count(0);
  return pthread_join(other, 0);
})";

class ExploreVerdicts : public Explore {
 protected:
  /// Builds the racing program by hand, and returns its path.
  [[nodiscard]] std::string built(const process::Command& to_compile,
                                  const process::Command& to_link) const {
    expect(process::run(process::Command{"cc", "-g", "-c", file(racing_program, "race.c"), "-o",
                                         path("race.o")} +
                        to_compile),
           0, {});
    expect(process::run(
               process::Command{"cc", path("race.o"), "-o", path("race"), "-Wl,--no-as-needed"} +
               to_link +
               process::Command{"-L" + runtime_folder, "-llockstep_explore",
                                "-Wl,-rpath," + runtime_folder}),
           0, {});
    return path("race");
  }
};

TEST_F(ExploreVerdicts, MemoryAndObjectsHaveLifetimes) { judges_each_in("memory.cpp", "200"); }
TEST_F(ExploreVerdicts, EachRunHasTheProcessToItself) { judges_each_in("process.cpp", "200"); }
TEST_F(ExploreVerdicts, SpinningIsToldFromWorkAndFromLivelock) {
  judges_each_in("progress.cpp", "200");
}

TEST_F(ExploreVerdicts, AssemblyAndTheCLibraryAreSeen) {
  passes({"a_spin_with_no_pause_gives_way"}, "10");

  judges_each_in("unseen_code.cpp", "200");
  EXPECT_GT(search({"a_lock_in_assembly_leaves_no_load_stale"}, 0, "200")["unconfirmed_races"], 0);
}

TEST_F(ExploreVerdicts, AStringIsSeenBeforeCpp20) {
  const std::string source = file(R"(#include <string>
#include <thread>
std::string text;
int main() {
  std::thread other([] { text.clear(); });
  text.clear();
  other.join();
})",
                                  "given.cpp");
  expect(run({"explore", source, "--", "-std=c++17"}), 1, {"data-race"});
}

TEST_F(ExploreVerdicts, AStaleLoadIsReportedOnlyIfNoPrebuiltCodeCouldOrderIt) {
  const std::string library = file(R"(int flag;
void set(void) { __atomic_store_n(&flag, 1, __ATOMIC_RELEASE); }
int get(void) { return __atomic_load_n(&flag, __ATOMIC_ACQUIRE); })",
                                   "flag.c");
  expect(process::run({"cc", "-shared", "-fPIC", library, "-o", path("libflag.so")}), 0, {});
  const std::string program = R"(#include <assert.h>
#include <pthread.h>
int data, own, get(void);
void set(void);
void* send(void* unused) {
  __atomic_store_n(&data, 1, __ATOMIC_RELAXED);
  SET;
  return unused;
}
int main(void) {
  pthread_t other;
  get();
  pthread_create(&other, 0, send, 0);
  __atomic_load_n(&own, __ATOMIC_RELAXED);
  if (GET) assert(__atomic_load_n(&data, __ATOMIC_RELAXED) == 1);
  return pthread_join(other, 0);
})";
  expect(explore_c(program, {"--", "-DSET=set()", "-DGET=get()", path("libflag.so")}), 0,
         {"stale loads were left out"});
  expect(explore_c(program, {"--", "-DSET=__atomic_store_n(&own, 1, 0)",
                             "-DGET=__atomic_load_n(&own, 0)", path("libflag.so")}),
         1, {"STALE"});
}

TEST_F(ExploreVerdicts, ARaceNeedsAWitnessAndLibrariesAreModules) {
  subjects = LOCKSTEP_BUILD "/bin/explore-hidden-locks";
  judges_each_in("hidden_locks.cpp", "200");
  const auto pass = search({"abseil_guards_only_some_of_the_data", "fixed"}, 0, "200");
  EXPECT_EQ(pass["unconfirmed_races"], 0);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "libabsl_synchronization",
                      pass["not_instrumented"].dump());
  EXPECT_EQ(pass["instrumented"], nlohmann::json({"explore-hidden-locks", "libearly-library.so"}));
  const std::string details = search({"a_race_inside_a_library"}, 1, "200")["details"];
  EXPECT_PRED_FORMAT2(testing::IsSubstring,
                      "writes uses\n    at proptests/explore/early_library.cpp:", details);
}

TEST_F(ExploreVerdicts, WhatIsLearntDoesNotDependOnTheJobs) {
  subjects = LOCKSTEP_BUILD "/bin/explore-hidden-locks";
  const auto with_jobs = [&](const char* jobs) {
    auto result = json({"explore", subjects, "--seed", "1", "--schedules", "3000", "--jobs", jobs,
                        "--", "glib_guards_all_but_one_turn", "fixed"},
                       0);
    result.erase("seconds");
    return result;
  };
  EXPECT_EQ(with_jobs("1"), with_jobs("3"));
}

TEST_F(ExploreVerdicts, LeaksAreFoundOnRequest) {
  for (const char* name : {"first_use_may_make_two", "a_cycle_of_owners_is_kept"}) {
    passes({name}, "200");
    finds_and_replays({name, "leak"}, {"--leaks"});
    passes({name, "fixed"}, "200", {"--leaks"});
  }
  for (const Subject& program : subjects_in("facilities.cpp"))
    passes({program.name}, "20", {"--leaks"});
}

TEST_F(ExploreVerdicts, ALongRunPassesOrIsUnfinishedAndALivelockFails) {
  passes({"a_long_run"}, "1");
  EXPECT_EQ(search({"a_spin_that_counts"}, 1, "1")["kind"], "step-limit");
  for (const char* name : {"a_long_run", "a_hang_beside_a_heartbeat"})
    expect(process::run({"env", "LOCKSTEP_MAX_STEPS=200000", subjects, name}), 3,
           {"unfinished", "progress.cpp:"});
  const auto endless = search({"a_hang_beside_a_heartbeat"}, 3, "1", {"--time", "0.5s"});
  EXPECT_EQ(endless["verdict"], "unfinished");
  expect(explore_c("int main(void) {\n  for (;;) {}\n}", {"--time", "0.3s"}), 3,
         {"unfinished", "given.c:2"});
}

TEST_F(ExploreVerdicts, ASystemCallIsRefusedByNameWhereverItIsMade) {
  expect(
      explore_c(
          "#include <unistd.h>\nint main(void) {\n  execl(\"/bin/true\", \"true\", (char*)0);\n}"),
      2, {"execve cannot be scheduled", "given.c:3"});
  expect(explore_c("int main(void) {\n  __asm__ volatile(\"syscall\" : : \"a\"(162));\n}"), 2,
         {"sync cannot be scheduled", "given.c:2"});
}

TEST_F(ExploreVerdicts, FibersThatMayRaceInOneThreadAreRefused) {
  expect(explore_c(R"(void* __tsan_create_fiber(unsigned);
void __tsan_switch_to_fiber(void*, unsigned);
int main(void) { __tsan_switch_to_fiber(__tsan_create_fiber(0), 1); })"),
         2, {"a switch of fibers that orders nothing", "given.c:3"});
}

TEST_F(ExploreVerdicts, CsCleanupHandlersRun) {
  expect(explore_c(R"(#include <pthread.h>
#include <stdlib.h>
int main(void) {
  atexit(abort);
  pthread_cleanup_push((void (*)(void*))quick_exit, 0);
  pthread_exit(0);
  pthread_cleanup_pop(0);
})"),
         0, {"No failure"});
}

TEST_F(ExploreVerdicts, ARuntimeThatIsOutOfPlaceIsRefusedWithTheRemedy) {
  const process::Command instrumented{"-fsanitize=thread"};
  expect(run({"explore", built(instrumented, {})}), 1, {"data-race"});
  expect(run({"explore", built({}, {})}), 2,
         {"nothing in the program is instrumented", "-fsanitize=thread"});
  expect(run({"explore", built(instrumented, instrumented)}), 2, {"ThreadSanitizer's own runtime"});
  expect(process::run({built(instrumented, {"-lc"})}), 2, {"before -lc"});
  EXPECT_TRUE(json({"explore", path("race")}, 2).contains("error"));
  expect(explore_c(racing_program, {"--", "-flto", "-fsanitize=thread"}), 1, {"data-race"});
}

TEST_F(ExploreVerdicts, NoSearchOfNothingPasses) {
  EXPECT_EQ(search({"lost_update", "fixed"}, 3, "1", {"--shard", "1/2"})["message"],
            "no schedule was run");
  EXPECT_EQ(json({"check", "--schedules", "1", "--shard", "1/2"}, 3)["verdict"], "unfinished");
  expect(
      run({"explore", LOCKSTEP_BUILD "/bin/explored-google_test", "--", "--gtest_filter=NoSuch.*"}),
      2, {"no test case matches"});
  const std::string library = file(
      "#include <unistd.h>\n__attribute__((constructor)) void end(void) { _exit(0); }", "ends.c");
  expect(process::run({"cc", "-shared", library, "-o", path("libends.so")}), 0, {});
  expect(run({"explore", built({"-fsanitize=thread"}, {path("libends.so")})}), 3,
         {"before the search had a verdict"});
}

TEST_F(ExploreVerdicts, SuppressionsAreThreadSanitizers) {
  const std::string program = built({"-fsanitize=thread"}, {});
  const auto with = [&](const std::string& text) {
    return run(
        {"explore", program, "--schedules", "50", "--suppressions", file(text, "races.supp")});
  };
  for (const char* text : {"race:count", "race:^hits$", "race:race.c", "race_top:co*t", "race:main",
                           "\xEF\xBB\xBF# Known.\r\n\r\n  Race : count \r\ndeadlock:other\r\n"})
    expect(with(text), 0, {"Suppressed races"});
  for (const char* text : {"", "race:^ount", "race_top:main", "thread:count"})
    expect(with(text), 1, {"data-race"});
  expect(with("\nrase:count"), 2, {"races.supp:2", "race"});
  expect(with("race:"), 2, {"races.supp:1", "a name must follow"});
  const std::string options =
      "TSAN_OPTIONS=halt_on_error=1:suppressions='" + file("race:count", "a b.supp") + "'";
  expect(process::run({"env", options, program}), 0, {"Suppressed races"});
  expect(
      explore_c(racing_program +
                std::string(
                    "\nconst char* __tsan_default_suppressions(void) { return \"race:count\"; }")),
      0, {"Suppressed races"});
}

TEST_F(ExploreVerdicts, TheLastReleasesTokensReplay) {
  std::istringstream lines(check::read_file("proptests/formats/2.explored"));
  int tokens = 0;
  for (std::string name, kind, token; lines >> name >> kind >> token; ++tokens) {
    const auto replayed = search({name}, 1, "1", {"--replay", token});
    EXPECT_EQ(replayed["kind"], kind) << name;
    EXPECT_EQ(replayed["searched"], false) << name;
  }
  EXPECT_GE(tokens, 37);
}

TEST_F(ExploreVerdicts, ATokenReplaysWhereAddressesAreRandom) {
  const auto found = search({"a_lost_update_after_a_barrier"}, 1, "10000");
  for (int process = 0; process < 5; ++process) {
    // The variable keeps the runtime from asking for fixed addresses.
    expect(process::run({"env", "LOCKSTEP_RESTARTED=1", "LOCKSTEP_JSON=1",
                         "LOCKSTEP_REPLAY=" + found["replay"].get<std::string>(), subjects,
                         "a_lost_update_after_a_barrier"}),
           1, {R"("searched": false)"});
  }
}

}  // namespace
}  // namespace lockstep::tests
