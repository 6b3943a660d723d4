// `lockstep explore`, on programs that know nothing of it.
#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

const std::string library_tests = LOCKSTEP_BUILD "/bin/explored-library-tests";

class ExploreOurPool : public Explore {
 protected:
  /// Makes the folder `changed` a copy of the library with one change.
  void change_library(const std::string& file, const std::string& from, const std::string& to) {
    using std::filesystem::copy_options;
    std::filesystem::create_directories(path("changed"));
    std::filesystem::copy("src/lockstep", path("changed/lockstep"),
                          copy_options::recursive | copy_options::overwrite_existing);
    std::string header = check::read_file("src/lockstep/" + file);
    header.replace(header.find(from), from.size(), to);
    check::write_file(path("changed/lockstep/" + file), header);
  }
};

TEST_F(Explore, FindsThirtyKnownBugsAndAccusesNoFix) {
  EXPECT_EQ(subjects_in("bugs.cpp").size(), 30U);
  judges_each_in("bugs.cpp", "1000");
}

TEST_F(Explore, ShowsEachAllowedWeakOutcomeAndNoForbiddenOne) {
  const std::vector<Subject> tests = subjects_in("litmus.cpp");
  EXPECT_EQ(tests.size(), 11U);
  judges_each_in("litmus.cpp", "10000");
  for (const Subject& test : tests) passes({test.name}, "2000", {"--memory", "sc"});
}

TEST_F(Explore, AccusesNoCorrectProgram) {
  const std::vector<Subject> programs = subjects_in("facilities.cpp");
  EXPECT_GT(programs.size(), 10U);
  for (const Subject& program : programs) passes({program.name}, "300");
}

// Which pages a run writes depends on its schedule, so many are first touched in a late run.
TEST_F(Explore, EachRunFindsALargeStaticArrayEmptyWhoeverWroteIt) {
  const std::string program = R"(#include <assert.h>
#include <stdatomic.h>
#include <threads.h>
#include <unistd.h>
char by_program[256][4096], by_linux[256][4096];
atomic_int page;
int count(void* unused) {
  for (int i = 0; i < 255; ++i) ++page;
  return 0;
}
int main(void) {
  thrd_t other;
  thrd_create(&other, count, NULL);
  for (int i = 0; i < 4; ++i) thrd_yield();
  const int chosen = page;
  assert(by_program[chosen][0]++ == 0);
  char* name = by_linux[chosen];
  if (page % 2 == 0) assert(getcwd(name, 4096)); else assert(name[0] == 0);
  return thrd_join(other, NULL);
})";
  for (const char* jobs : {"1", "3"})
    expect(explore_c(program, {"--jobs", jobs}), 0, {"No failure"});
}

TEST_F(Explore, WithRacesIgnoredGoesOnToTheHarm) {
  for (const char* bug : {"count_read_again_after_release", "notify_after_the_waiter_has_gone"}) {
    EXPECT_EQ(search({bug}, 1, "10000", {"--races", "ignore"})["kind"], "use-after-free");
  }
  const auto found = search({"plain_counter"}, 1, "10000", {"--races", "ignore"});
  EXPECT_EQ(found["kind"], "assertion");
  EXPECT_EQ(search({"plain_counter"}, 1, "1", {"--replay", found["replay"]})["message"],
            found["message"]);
}

TEST_F(Explore, FindsTheSameRunAtAnyNumberOfJobs) {
  const auto with_jobs = [this](const char* jobs) {
    return json({"explore", subjects, "--seed", "1", "--schedules", "100000", "--jobs", jobs, "--",
                 "aba_in_a_stack"},
                1)["replay"];
  };
  EXPECT_EQ(with_jobs("1"), with_jobs("3"));
}

TEST_F(Explore, ExplainsTheDeadlockInTheSemaphoreOfLibstdcxx12) {
#if _GLIBCXX_RELEASE != 12
  GTEST_SKIP() << "other releases have other semaphores";
#endif
  expect(run({"explore", "docs/examples/explore/semaphore.cpp", "--seed", "1", "--schedules",
              "1000000"}),
         1, {"deadlock", "counting_semaphore::acquire", "semaphore.cpp:", "when it went to sleep"});
}

TEST_F(ExploreOurPool, FindsAUseAfterFreeIfExecuteDoesNotHoldItsPool) {
  const process::Command search{
      "explore", "docs/examples/explore/pool.cpp", "--seed", "1", "--schedules", "5000"};
  expect(run(search), 0, {"No failure"});
  change_library("thread_pool_executor.hpp", "execute_or_reject(*hold(),",
                 "execute_or_reject(*core_,");
  // The late access copies a struct into an argument, which GCC does not instrument.
  expect(process::run(process::Command{"env", "CXX=clang++-19", built_command} + search +
                      process::Command{"--races", "ignore", "--", "-I", path("changed")}),
         1, {"use-after-free", "pool.cpp:"});
}

TEST_F(ExploreOurPool, TheLibrarysWeakerMemoryOrdersSufficeAndEachIsNeeded) {
  const auto check = [this](const std::string& program, const std::string& header,
                            const std::vector<std::string>& orders) {
    const process::Command search{
        "explore", "proptests/explore/" + program, "--seed", "1", "--schedules", "3000", "--jobs",
        "1"};
    expect(run(search), 0, {"No failure"});
    for (const std::string& order : orders) {
      change_library(header, order, "memory_order_relaxed");
      expect(run(search + process::Command{"--", "-I", path("changed")}), 1,
             {"data-race", program.c_str()});
    }
  };
  check("short_lock.cpp", "detail/platform/napping_mutex.hpp",
        {"memory_order_acquire", "memory_order_release"});
  check("completed_count.cpp", "detail/pool/worker.hpp", {"memory_order_release"});
}

using FullExploreOurPool = ExploreOurPool;

TEST_F(FullExploreOurPool, TheLibrarysOwnTestsPassCaseByCase) {
  const std::string filter = "--gtest_filter=-" LOCKSTEP_NEED_REAL_THREADS;
  expect(run({"explore", library_tests, "--seed", "1", "--schedules", "60", "--jobs", "1", "--",
              filter}),
         0, {"test cases", "No failure"});
}

TEST_F(Explore, TheReadmeShowsItsReport) {
  const auto found = run({"explore", "docs/examples/explore/cache.cpp", "--seed", "1"});
  const std::size_t start = found.output.find('\n') + 1;
  expect(found, 1, {"data-race"});
  EXPECT_PRED_FORMAT2(testing::IsSubstring,
                      found.output.substr(start, found.output.rfind("\n\n") - start),
                      check::read_file("README.md"));
}

TEST_F(Explore, CompilesCAndShowsOnlyTheFailingRunsOutput) {
  const std::string source = file(R"(#include <stdio.h>
#include <threads.h>
int count;
int add(void* unused) { return ++count; }
int main(void) {
  thrd_t other;
  puts("<once>");
  thrd_create(&other, add, NULL);
  add(NULL);
  return thrd_join(other, NULL);
})",
                                  "it's a race.c");
  const auto found = run({"explore", source, "--html", path("page.html")});
  expect(found, 1, {"data-race", "writes count", "race.c:4", R"(it'\''s a race.c')"});
  EXPECT_EQ(found.output.find("<once>\n"), found.output.rfind("<once>\n"));
  const std::string page = check::read_file(path("page.html"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "return ++count;", page);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "&#60;once&#62;", page);
}

TEST_F(Explore, RefusesWhatItCannotRun) {
  const auto explore = [&](const std::string& text) {
    return run({"explore", file(text, "given.c")});
  };
  expect(explore("int main(void) { return nothing; }"), 2, {"does not compile", "nothing"});
  expect(run({"explore", "/bin/true"}), 2, {"linked with lockstep::explore"});
  expect(run({"explore", subjects, "--replay", "x1.000000"}), 2, {"damaged"});
}

}  // namespace
}  // namespace lockstep::tests
