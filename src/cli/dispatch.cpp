#include "cli/commands.hpp"
#include "cli/program.hpp"

int lockstep::cli::run(const Arguments& arguments) {
  if (arguments.command == "check") return run_check(arguments);
  if (arguments.command == "replay") return run_replay(arguments);
  if (arguments.command == "bugs") return run_bugs(arguments);
  // The others need libraries or build flags that `check` should not have to wait for.
  become("lockstep-" + arguments.command, arguments);
}
