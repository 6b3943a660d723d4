#include "explore/threads/exit.hpp"

#include <cxxabi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <ranges>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/story.hpp"
#include "explore/host/modules.hpp"
#include "explore/memory/heap.hpp"
#include "explore/threads/processes.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

/// What the libraries' constructors gave to `atexit`.
std::vector<Destructor>& handlers_at_start() {
  static auto* const handlers = new std::vector<Destructor>();
  return *handlers;
}

struct Exits {
  std::vector<Destructor> handlers;
  kernel::Cell cell;
  int status = 0;

  void inherit_from(const Exits& parent) { handlers = parent.handlers; }
};

/// Calls the run's handlers, last first: those of `module`, or all if that is null.
void call_handlers(const void* module) {
  auto& handlers = of_process<Exits>().handlers;
  const auto is_wanted = [&](const Destructor& one) {
    return module == nullptr || one.module == module;
  };
  for (;;) {
    const auto last = std::ranges::find_if(handlers.rbegin(), handlers.rend(), is_wanted);
    if (last == handlers.rend()) return;
    const Destructor handler = *last;
    handlers.erase(std::next(last).base());
    handler.call();
  }
}

constinit std::terminate_handler usual_terminate = nullptr;

[[noreturn]] void on_terminate() {
  if (mode == Mode::program && is_child_process()) usual_terminate();
  if (mode != Mode::program) std::abort();
  mode = Mode::runtime;
  const std::string thread = name_of(execution.self->id);
  if (!std::current_exception())
    fail(assertion,
         thread + " calls std::terminate, as destroying a std::thread that is not joined does");
  std::string what = "something that is not a std::exception";
  try {
    throw;
  } catch (const std::exception& error) {
    what = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): it has no text
  }
  fail(kernel::uncaught, thread + " throws and nothing catches it: " + what);
}

long exit_process(const Call& call) { end_program(call.get<int>(0), Ending::abrupt); }

}  // namespace

void prepare_exits() {
  usual_terminate = std::set_terminate(on_terminate);
  // The C library calls its own `exit` directly, as in `errx`. This is the first thing that runs.
  LOCKSTEP_ORIGINAL(on_exit)(
      [](int status, void* /*unused*/) {
        if (mode == Mode::program) end_program(status, Ending::orderly);
      },
      nullptr);
}

void end_program(int status, Ending ending) {
  mode = Mode::runtime;
  this_thread().cancellation.is_enabled = false;
  auto& exits = of_process<Exits>();
  exits.status = status;
  // Threads that were detached, or never joined, may run at any point in this.
  if (ending != Ending::abrupt) {
    destroy_thread_locals();
    exits.handlers.empty() ? step_for_order(Op::update, exits.cell) : step(Op::update, exits.cell);
    call_handlers(nullptr);
    for (const Module& module : modules()) {
      const InMode as_program(Mode::program);
      if (module.is_instrumented || &module == modules().data()) module.destruct();
    }
  }
  status &= 0xFF;
  if (is_child_process()) {
    if (ending != Ending::abrupt) InMode{Mode::program}, std::fflush(nullptr);
    scheduler().set_reach(kernel::Reach::everything);
    step(Op::update, exits.cell);
    if (status != 0) show_fault("its process exits with status " + std::to_string(status));
    end_child(W_EXITCODE(status, 0));
  }
  execution.is_skipped = status == status_of_skip;
  if (execution.is_skipped) status = 0;
  execution.is_exiting = status != 0;
  if (status != 0) fail(assertion, "the program exits with status " + std::to_string(status));
  if (!execution.children.empty()) {
    if (ending != Ending::abrupt) InMode{Mode::program}, std::fflush(nullptr);
    scheduler().set_reach(kernel::Reach::everything);
    step(Op::update, exits.cell);
    let_children_finish();
  }
  scheduler().set_reach(kernel::Reach::end_of_run);
  step(Op::update, exits.cell);
  if (execution.options->report_leaks && ending != Ending::abrupt)
    check_for_leaks(ending == Ending::from_main);
  scheduler().stop();
}

void hand_over_exit_handlers() {
  for (const Destructor& handler : handlers_at_start())
    abi::__cxa_atexit(handler.function, handler.object, const_cast<void*>(handler.module));
}

Rules exit_rules() { return {that_use(Uses::named_objects, {{SYS_exit_group, exit_process}})}; }

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's names
extern "C" {

void _exit(int status) {
  for (;;) call_as_libc(SYS_exit_group, status);
}
void _Exit(int status) { _exit(status); }

// A child process dies as it would for real, since its parent may expect that.
void abort() {
  if (mode == Mode::program && !is_child_process()) {
    mode = Mode::runtime;
    fail(assertion, name_of(execution.self->id) + " calls abort");
  }
  LOCKSTEP_ORIGINAL(abort)();
  __builtin_unreachable();
}

void __assert_fail(const char* condition, const char* file, unsigned line, const char* function) {
  if (mode == Mode::program && !is_child_process()) {
    mode = Mode::runtime;
    fail(assertion, "assert(" + std::string(condition) + ") fails");
  }
  LOCKSTEP_ORIGINAL(__assert_fail)(condition, file, line, function);
  __builtin_unreachable();
}

int __cxa_atexit(void (*destructor)(void*), void* object, void* module) noexcept {
  if (is_native) return LOCKSTEP_ORIGINAL(__cxa_atexit)(destructor, object, module);
  const Mode caller = mode;
  const InMode in_runtime;
  if (caller == Mode::program) step_for_order(Op::update, of_process<Exits>().cell);
  if (caller == Mode::program) of_process<Exits>().handlers.push_back({destructor, object, module});
  if (caller == Mode::start_up) handlers_at_start().push_back({destructor, object, module});
  return 0;
}

int on_exit(void (*handler)(int, void*), void* argument) {
  if (mode != Mode::program) return LOCKSTEP_ORIGINAL(on_exit)(handler, argument);
  using Given = std::pair<void (*)(int, void*), void*>;
  const auto call = [](void* given) {
    const auto [function, with] = *std::unique_ptr<Given>(static_cast<Given*>(given));
    function(of_process<Exits>().status, with);
  };
  return __cxa_atexit(call, new Given(handler, argument), nullptr);
}

/// A module's last destructor function calls it.
void __cxa_finalize(void* module) {
  if (is_native) return LOCKSTEP_ORIGINAL(__cxa_finalize)(module);
  if (mode != Mode::program) return;
  const InMode in_runtime;
  call_handlers(module);
  for (const Destructor& handler : std::views::reverse(handlers_at_start())) {
    if (handler.module == module) handler.call();
  }
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
