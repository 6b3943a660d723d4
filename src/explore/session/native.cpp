#include "explore/session/native.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "explore/host/forked.hpp"
#include "explore/host/input.hpp"
#include "explore/host/modules.hpp"
#include "explore/threads/exit.hpp"
#include "explore/threads/threads.hpp"

/// `lockstep-cc` makes a program name this.
extern "C" void lockstep_linked_by_wrapper() {}

namespace lockstep::explore {
namespace {

class UntilSecondThread final : public kernel::Strategy {
 public:
  UntilSecondThread() { clock = kernel::Clock::ordered; }
  std::size_t next(const kernel::Choice& choice) override {
    if (execution.has_started_thread) scheduler().stop();
    return choice.preferred;
  }
  std::size_t pick(std::size_t /*options*/) override { return 0; }
};

/// The names that Autoconf, CMake and Meson give to theirs.
bool is_probe(const Module& program) {
  return program.name().starts_with("conftest") || program.name().starts_with("cmTC_") ||
         program.path.find("/meson-private/") != std::string::npos;
}

bool may_start_threads(const Module& module) {
  return !module.serves_only_us && !module.is_system && !module.is_cpp_library() &&
         (module.imports("pthread_create") || module.imports("thrd_create") ||
          module.imports("timer_create") || module.imports("dlopen") ||
          module.has_text("_M_start_thread"));
}

/// A generator may be linked with a library that has threads, and never start one. A trial that
/// fails shows nothing, since the program may have ended before it came to them.
bool ends_well_with_no_thread(const MainCall& entry) {
  keep_input();
  Forked trial([&] {
    prepare_process();
    const Options options{.date = static_cast<std::uint32_t>(std::time(nullptr) + 1)};
    UntilSecondThread strategy;
    const auto failure =
        run_program(entry, strategy,
                    {.options = &options, .most_steps = SIZE_MAX, .keeps_schedule = false})
            .failure;
    return failure || latest_run().has_started_thread ? "" : "one thread";
  });
  const bool ended_well = !trial.result().empty();
  hand_back_input();
  return ended_well;
}

}  // namespace

bool is_tool_of_a_build(const MainCall& entry) {
  if (!modules().front().has_text("lockstep_linked_by_wrapper")) return false;
  if (is_probe(modules().front())) return true;
  return refuses_threads =
             std::ranges::none_of(modules(), may_start_threads) || ends_well_with_no_thread(entry);
}

int run_natively(int (*main)(int, char**, char**), int argc, char** argv) {
  is_native = true;
  hand_over_exit_handlers();
  start_deferred_threads_for_real();
  modules().front().construct(argc, argv);
  return main(argc, argv, environ);
}

}  // namespace lockstep::explore
