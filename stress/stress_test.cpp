// `lockstep stress`, under ThreadSanitizer.
#include "proptests/commands/command.hpp"

namespace lockstep::tests {
namespace {

using Stress = Command;

const std::string sanitized = "../tsan/bin/lockstep-stress";

TEST_F(Stress, IsCleanBothWays) {
  expect(run({"stress", "--seed", "1", "--rounds", "8000"}, sanitized), 0,
         {"8000 rounds", "under ThreadSanitizer"});
}

TEST_F(Stress, IsCleanWhenManyTasksShareOneFailedStart) {
  expect(run({"stress", "proptests/scenarios/one-failed-start-many-tasks.json", "--seed", "1",
              "--rounds", "2000", "--mode", "unrecorded"},
             sanitized),
         0, {"2000 rounds"});
}

TEST_F(Stress, IsCleanWhileBlocksOfTheQueueAreFreed) {
  expect(run({"stress", "proptests/scenarios/frees-blocks.json", "--seed", "1", "--rounds", "500"},
             sanitized),
         0, {"500 rounds"});
}

TEST_F(Stress, CatchesALostWakeUp) {
  expect(run({"stress", "proptests/bugs/pinned/bs-thread-pool-93.json", "--seed", "1", "--rounds",
              "1000000", "--mode", "unrecorded", "--bug", "bs-thread-pool-93", "--save",
              path("round.json")},
             sanitized),
         1, {"terminates"});
}

TEST_F(Stress, APlantedRaceDrawsAReport) {
  expect(run({"stress", "--seed", "1", "--rounds", "100000", "--mode", "unrecorded", "--bug",
              "planted-race", "--save", path("round.json")},
             sanitized),
         1, {"ThreadSanitizer: data race", "seed 1"});
}

TEST_F(Stress, CatchesBackOutAndSavesAScenarioForCheck) {
  for (const char* mode : {"recorded", "unrecorded"}) {
    expect(run({"stress", "spec/scenarios/back-out.json", "--seed", "1", "--rounds", "100000",
                "--mode", mode, "--bug", "jdk-back-out", "--save", path("round.json")},
               sanitized),
           1, {"no-stranding"});
    expect(run(find_back_out + process::Command{path("round.json")}), 1, {"no-stranding"});
  }
}

TEST_F(Stress, TheWatchdogReportsAHang) {
  expect(run({"stress", "proptests/bugs/pinned/jdk-discard-oldest.json", "--seed", "1", "--rounds",
              "1000", "--bug", "jdk-discard-oldest", "--save", path("round.json")},
             sanitized),
         1, {"the round hangs"});
}

}  // namespace
}  // namespace lockstep::tests
