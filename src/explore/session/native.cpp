#include "explore/session/native.hpp"

#include <unistd.h>

#include <algorithm>

#include "explore/host/forked.hpp"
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
    if (execution.threads - execution.own_threads > 1) scheduler().stop();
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
  return !module.serves_only_us && !module.is_system && !module.name().starts_with("libstdc++") &&
         (module.imports("pthread_create") || module.imports("thrd_create") ||
          module.has_text("_M_start_thread"));
}

}  // namespace

bool is_tool_of_a_build(const MainCall& entry) {
  if (!modules().front().has_text("lockstep_linked_by_wrapper")) return false;
  if (is_probe(modules().front()) || std::ranges::none_of(modules(), may_start_threads))
    return true;
  // A generator may be linked with a library that has threads, and never start one.
  Forked trial([&] {
    prepare_process();
    const Options options;
    UntilSecondThread strategy;
    const auto failure =
        run_program(entry, strategy,
                    {.options = &options, .most_steps = SIZE_MAX, .keeps_schedule = false})
            .failure;
    const bool was_cut_short =
        failure && (failure->kind == unsupported || failure->kind == unfinished);
    return latest_run().threads - latest_run().own_threads > 1 || was_cut_short ? "" : "one thread";
  });
  return !trial.result().empty();
}

int run_natively(int (*main)(int, char**, char**), int argc, char** argv) {
  is_native = true;
  hand_over_exit_handlers();
  start_deferred_threads_for_real();
  modules().front().construct(argc, argv);
  return main(argc, argv, environ);
}

}  // namespace lockstep::explore
