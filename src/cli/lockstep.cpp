// The `lockstep` command.
#include "cli/commands.hpp"
#include "cli/program.hpp"
#include "engine/kernel/crash.hpp"

namespace lockstep::cli {
namespace {

int dispatch(const Arguments& arguments) {
  const kernel::CatchCrashes catch_crashes;
  if (arguments.command == "check") return run_check(arguments);
  if (arguments.command == "explore") return run_explore(arguments);
  if (arguments.command == "replay") return run_replay(arguments);
  if (arguments.command == "bugs" && !arguments.mutants) return run_bugs(arguments);
  // The others need libraries or build flags that `check` should not have to wait for.
  become(arguments.mutants ? "lockstep-mutants" : "lockstep-" + arguments.command, arguments);
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) { return lockstep::cli::run(argc, argv, lockstep::cli::dispatch); }
