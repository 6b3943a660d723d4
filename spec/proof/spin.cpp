#include "spec/proof/spin.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/program.hpp"
#include "process/child.hpp"
#include "spec/proof/faults.hpp"
#include "spec/proof/promela.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace lockstep::proof {
namespace {

using check::Scenario;
using check::Verb;

constexpr std::array files{"steps.pml", "rest.pml", "threads.pml"};
constexpr std::size_t script_length = 16;
/// Two searches at once stay within 8 GB.
constexpr int megabytes = 3500;

[[noreturn]] void leaves_out(const std::string& what) {
  throw check::InputError("the Promela spec leaves out " + what);
}

std::string script(const Scenario& scenario, bool last_may_not_come) {
  std::string expression = "END";
  for (std::size_t client = 0; client < scenario.clients.size(); ++client) {
    std::vector<std::string> codes;
    if (last_may_not_come && client + 1 == scenario.clients.size()) codes = {"PERHAPS_END"};
    for (const check::Step& step : scenario.clients[client]) {
      switch (step.verb) {
        case Verb::execute: codes.push_back(std::to_string(step.first + 1)); break;
        case Verb::shutdown: codes.emplace_back("SHUT_DOWN"); break;
        case Verb::shutdown_now: codes.emplace_back("SHUT_DOWN_NOW"); break;
        case Verb::await_termination: codes.emplace_back("AWAIT_TERMINATION"); break;
        case Verb::sleep: break;  // Any thread may be delayed for any time already.
        default: leaves_out(scenario.text(step));
      }
    }
    if (codes.size() >= script_length) leaves_out("clients of 16 steps or more");
    for (std::size_t n = 0; n < codes.size(); ++n) {
      expression =
          fmt::format("(n == {} -> {} : {})", (script_length * client) + n, codes[n], expression);
    }
  }
  return expression;
}

std::string tasks_that(Verb verb, const Scenario& scenario) {
  std::string expression = "false";
  for (std::size_t task = 0; task < scenario.tasks.size(); ++task) {
    for (const check::Step& step : scenario.tasks[task].steps) {
      if (step.verb != Verb::throws && step.verb != Verb::wait_for_stop) {
        leaves_out(scenario.text(step) + " in a task");
      }
      if (step.verb == verb) expression += fmt::format(" || t == {}", task + 1);
    }
  }
  return expression;
}

std::string main_file(const Scenario& scenario, const SpinOptions& options) {
  const check::PoolSpec& pool = scenario.pool;
  if (pool.rejection != check::Policy::abort || pool.grow_before_queueing || pool.priority_queue) {
    leaves_out("policies other than abort, growing first, and the priority queue");
  }
  if (scenario.tasks.size() > 100) leaves_out("more than 100 tasks");
  return fmt::format(
      "#define CORE {}\n#define MAX {}\n#define CAPACITY {}\n#define CORE_TIMES_OUT {}\n"
      "#define FAILING_STARTS {}\n#define TASKS {}\n#define THROWS(t) ({})\n"
      "#define WAITS_FOR_STOP(t) ({})\n#define CLIENTS {}\n#define SCRIPT(n) {}\n"
      "#include \"steps.pml\"\n#include \"rest.pml\"\n#include \"threads.pml\"\n",
      pool.core, pool.max, pool.queue.value_or(255), pool.allow_core_timeout,
      scenario.failing_thread_starts, scenario.tasks.size(), tasks_that(Verb::throws, scenario),
      tasks_that(Verb::wait_for_stop, scenario), scenario.clients.size(),
      script(scenario, options.last_client_may_not_come));
}

void run_tool(const process::Command& command, const std::filesystem::path& folder) {
  const auto finished = process::run(command, process::Errors::merged, folder);
  if (finished.status != 0) throw check::InputError(command[0] + " failed:\n" + finished.output);
}

SpinResult read_report(process::Child& verifier, const std::string& sought) {
  constexpr auto never = process::Clock::time_point::max();
  SpinResult result;
  bool clean = false;
  bool stopped_early = false;
  for (std::string line; verifier.read_line(line, never, 4096) == process::Child::Io::done;) {
    const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    const std::string rest = line.substr(line.find(' ') + 1);
    if (line.starts_with("outcome ")) result.outcomes.insert(rest);
    if (line.starts_with("broken ")) result.broken.insert(rest);
    if (line.starts_with("limit ")) result.cut_short = "ran out of " + rest;
    if (has("acceptance cycle (at")) result.broken.insert("liveness");
    // It says this after an error too, and then still says "errors: 0" if it was interrupted.
    if (has("Search not completed")) stopped_early = true;
    if (has("max search depth too small")) result.cut_short = "reached the depth limit";
    if (has("MEMLIM") || has("out of memory")) result.cut_short = "reached the memory limit";
    if (has("states, stored")) result.states = static_cast<std::uint64_t>(std::stod(line));
    if (line.ends_with("errors: 0")) clean = true;
    if (result.broken.contains(sought)) return result;
  }
  const bool ended_well =
      verifier.finish(never) == 0 && clean && !stopped_early && result.states > 0;
  if (!ended_well && result.broken.empty() && result.cut_short.empty()) {
    result.cut_short = "the verifier stopped before the end of its search";
  }
  return result;
}

}  // namespace

SpinResult spin(const Scenario& scenario, const SpinOptions& options) {
  const process::ScratchFolder scratch;
  const auto& folder = scratch.path();
  for (const char* name : files)
    check::write_file(folder / name, check::read_file(cli::data_folder() / "spec" / name));
  const Promela promela =
      to_promela(options.fault != nullptr ? options.fault->plant() : table::Table::shipped());
  check::write_file(folder / "lines.pml", promela.lines);
  check::write_file(folder / "main.pml", promela.definitions + main_file(scenario, options));
  run_tool({"spin", "-a", "main.pml"}, folder);
  // Every step is a shared access, so partial-order reduction would have nothing to remove.
  run_tool(
      {"gcc", "-w", options.large ? "-O1" : "-O0", "-DPRINTF", "-DNOREDUCE", "-DNOFAIR",
       "-DNOSTUTTER", "-DCOLLAPSE", fmt::format("-DMEMLIM={}", megabytes), "-o", "pan", "pan.c"},
      folder);
  // -a looks for endless runs. -E accepts threads that wait at the end: rest.pml judges those.
  process::Child verifier(
      {folder / "pan", "-a", "-E", "-n", options.large ? "-w24" : "-w22",
       fmt::format("-m{}", options.depth), options.sought.empty() ? "-c1" : "-c0"},
      process::Errors::merged, folder);
  return read_report(verifier, options.sought);
}

}  // namespace lockstep::proof
