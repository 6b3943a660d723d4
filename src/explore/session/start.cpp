// Takes over where the C library would call `main`, searches, and prints the verdict.
#include <fmt/format.h>
#include <sys/personality.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "explore/execution/watchdog.hpp"
#include "explore/host/forked.hpp"
#include "explore/host/input.hpp"
#include "explore/host/modules.hpp"
#include "explore/host/streams.hpp"
#include "explore/session/native.hpp"
#include "explore/session/session.hpp"
#include "explore/suites/framework.hpp"
#include "explore/threads/threads.hpp"
#include "support/input_error.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace lockstep::explore {
namespace {

/// Runs must see the same addresses in every process, and must not repeat the loader's lazy work.
void restart_with_fixed_addresses(char** argv) {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
  if (std::getenv("LOCKSTEP_RESTARTED") != nullptr) return;
  setenv("LOCKSTEP_RESTARTED", "1", 1);
  setenv("LD_BIND_NOW", "1", 1);
  // NOLINTEND(concurrency-mt-unsafe)
  const int current = personality(0xFFFFFFFF);
  // A debugger has done it already. A container may forbid it, which matters only to a program that
  // orders its globals' addresses against those of the heap.
  if ((current & ADDR_NO_RANDOMIZE) != 0) return;
  personality(static_cast<unsigned long>(current) | ADDR_NO_RANDOMIZE);
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
}

void require_instrumentation() {
  if (std::ranges::any_of(modules(), &Module::is_instrumented)) return;
  throw check::InputError(
      "nothing in the program is instrumented, so its accesses and atomics would go unseen. "
      "Compile it with -fsanitize=thread -g, and with GCC also -fno-lto");
}

int report(const std::exception& error, bool as_json) {
  const bool is_unfinished = dynamic_cast<const CannotFinish*>(&error) != nullptr ||
                             dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  Json object = Json::object();
  if (is_unfinished) object["verdict"] = "unfinished";
  object["error"] = error.what();
  try {
    print(fmt::format("lockstep: {}\n", error.what()), /*is_error=*/true);
    if (as_json) print(json_text(object) + '\n');
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): only the status is left
  }
  return is_unfinished ? 3 : 2;
}

bool is_set(const char* name, std::string_view to = "") {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread
  return value != nullptr && (to.empty() || value == to);
}

bool must_run_natively(const MainCall& entry) {
  const Framework* framework = framework_of_program();
  has_framework = framework != nullptr;
  if (is_set("LOCKSTEP_NATIVE", "1")) return true;
  const bool search_is_wanted = is_set("LOCKSTEP_NATIVE", "0") ||
                                is_set("LOCKSTEP_REQUIRE_THREADS", "1") ||
                                is_set("LOCKSTEP_EXPLORE_COMMAND") || is_set("LOCKSTEP_REPLAY") ||
                                is_set("LOCKSTEP_RESTARTED");
  return has_framework ? framework->only_informs(entry.arguments)
                       : !search_is_wanted && is_tool_of_a_build(entry);
}

int search(const MainCall& entry, const Settings& settings) try {
  const kernel::Budget budget(settings.time);
  if (has_framework) framework_of_program()->prepare();
  prepare_process();
  limit_memory(settings.most_megabytes);
  require_instrumentation();
  return run_session(entry, settings, budget);
} catch (const std::exception& error) {
  return report(error, settings.json);
}

/// In a copy of this process, so that this one can go on to run the program for real. Standard
/// output is then the program's alone.
int search_apart(const MainCall& entry, const Settings& settings) {
  Forked job([&] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return std::to_string(search(entry, settings));
  });
  const int status = std::stoi(job.result());
  hand_back_input();
  return status;
}

int (*programs_main)(int, char**, char**) = nullptr;

int explore_main(int argc, char** argv, char** /*environment*/) {
  mode = Mode::runtime;
  const MainCall entry{programs_main, {argv, argv + argc}};
  note_modules();
  end_wait_for_constructors();
  try {
    if (!must_run_natively(entry)) {
      restart_with_fixed_addresses(argv);
      const Settings settings = Settings::from_environment(check::shell_words(entry.arguments));
      keep_input();
      if (!settings.then_runs) _exit(search(entry, settings));
      if (const int status = search_apart(entry, settings)) _exit(status);
    }
  } catch (const std::exception& error) {
    _exit(report(error, /*as_json=*/false));
  }
  return run_natively(programs_main, argc, argv);
}

}  // namespace
}  // namespace lockstep::explore

using Main = int (*)(int, char**, char**);

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the C library's name
extern "C" int __libc_start_main(Main main, int argc, char** argv, Main /*construct*/,
                                 void (*destruct)(), void (*loaders_destruct)(), void* stack_end) {
  lockstep::explore::programs_main = main;
  // Given a function here, the library calls it in place of the static constructors. Each run calls
  // those.
  const Main construct_nothing = [](int, char**, char**) { return 0; };
  return reinterpret_cast<decltype(&__libc_start_main)>(dlsym(RTLD_NEXT, "__libc_start_main"))(
      lockstep::explore::explore_main, argc, argv, construct_nothing, destruct, loaders_destruct,
      stack_end);
}
