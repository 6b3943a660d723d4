// Starting runs from a snapshot must change nothing but the time.
#include <fstream>
#include <iterator>
#include <set>

#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

class ExploreSnapshots : public Explore {
 protected:
  /// Gives how many schedules started from a snapshot.
  [[nodiscard]] int compare(const process::Command& arguments, const std::string& schedules) const {
    const auto with = [&](const std::string& snapshots) {
      const process::Command command{"env", "LOCKSTEP_JSON=1", "LOCKSTEP_SNAPSHOTS=" + snapshots,
                                     "LOCKSTEP_SCHEDULES=" + schedules, subjects};
      return nlohmann::json::parse(
          process::run(command + arguments, process::Errors::dropped).output);
    };
    auto plain = with("0");
    auto fast = with("1");
    EXPECT_EQ(plain["from_snapshots"], 0);
    for (const char* key :
         {"verdict", "schedules", "distinct_schedules", "steps", "switches", "kind", "details"})
      EXPECT_EQ(fast[key], plain[key]) << arguments.front() << ": " << key;
    return fast["from_snapshots"];
  }
};

TEST_F(ExploreSnapshots, KeepAllThatAProgramDidBeforeItsThreads) {
  judges_each_in("prefixes.cpp", "200");
  for (const Subject& subject : subjects_in("prefixes.cpp"))
    EXPECT_GT(compare({subject.name}, subject.kind.empty() ? "200" : "100000"), 0) << subject.name;
}

// Only one run in 16 may have a spurious failure before its threads, so this takes many.
TEST_F(ExploreSnapshots, KeepTheSpuriousFailuresOfEachSeed) {
  EXPECT_GT(compare({"weak_swaps_before_the_threads"}, "10000"), 9000);
}

TEST_F(ExploreSnapshots, AreTakenAfterTheFilesThatAProgramKeeps) {
  for (const char* name : {"written_files_from_before_the_threads",
                           "a_removed_file_with_holes_from_before_the_threads",
                           "real_files_from_before_the_threads"}) {
    const auto search = process::run({"sh", "-c", R"(ulimit -n 64 && exec env "$@" 3>"$0")",
                                      path("moments"), "TELL_END_OF_PREFIX=1", "LOCKSTEP_JOBS=1",
                                      "LOCKSTEP_SCHEDULES=200", subjects, name});
    ASSERT_EQ(search.status, 0) << search.output;
    std::ifstream told(path("moments"));
    const std::vector<std::string> moments(std::istream_iterator<std::string>(told), {});
    EXPECT_GE(moments.size(), 200U) << name;
    EXPECT_LE(std::set(moments.begin(), moments.end()).size(), 10U) << name;
  }
}

TEST_F(ExploreSnapshots, GiveTheSameRunsOfOtherPrograms) {
  int from_snapshots = 0;
  for (const char* file : {"bugs.cpp", "children.cpp", "facilities.cpp", "linux_rules.cpp",
                           "memory.cpp", "process.cpp", "services.cpp", "unseen_code.cpp"}) {
    for (const Subject& subject : subjects_in(file))
      from_snapshots += compare({subject.name, "fixed"}, "50");
  }
  EXPECT_GT(from_snapshots, 1000);
}

}  // namespace
}  // namespace lockstep::tests
