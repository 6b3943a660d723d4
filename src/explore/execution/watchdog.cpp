#include "explore/execution/watchdog.hpp"

#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>

#include <array>
#include <csignal>

#include "explore/execution/debugger.hpp"
#include "explore/execution/story.hpp"
#include "explore/host/forked.hpp"
#include "explore/host/real_call.hpp"

namespace lockstep::explore {
namespace {

constinit const kernel::Budget* volatile time_limit = nullptr;
constinit bool is_started = false;
constinit bool is_debugged = false;  ///< A debugger would take the traps for its own.
constinit volatile bool is_late = false;
constinit std::size_t most_megabytes = SIZE_MAX;
constinit volatile bool is_too_large = false;

/// A `pause` takes most of the time of a loop that has one, so a tick comes at it or just after.
bool is_at_pause(const ucontext_t& context) {
  const std::string_view code(reinterpret_cast<const char*>(context.uc_mcontext.gregs[REG_RIP]) - 2,
                              4);
  return code.starts_with("\xF3\x90") || code.ends_with("\xF3\x90");
}

/// A loop that touches no shared memory never calls us.
void on_tick(int /*signal*/, siginfo_t* /*cause*/, void* context) {
  static constinit std::array<std::size_t, 3> last_progress{};
  static constinit std::size_t stuck_ticks = 0;
  const bool is_in_program = mode == Mode::program;
  const InMode in_runtime;
  ++execution.ticks;
  is_late = time_limit != nullptr && time_limit->spent();
  rusage usage{};
  real_call(SYS_getrusage, RUSAGE_SELF, &usage);
  is_too_large = static_cast<std::size_t>(usage.ru_maxrss) / 1024 >= most_megabytes;
  const std::array<std::size_t, 3> progress{execution.number, execution.steps,
                                            static_cast<std::size_t>(execution.accesses_left)};
  stuck_ticks = std::exchange(last_progress, progress) == progress ? stuck_ticks + 1 : 0;
  if (!is_in_program || stuck_ticks == 0) return;
  end_run_if_past_limits();
  if ((execution.options->precautions & pauses_give_way) == 0 &&
      is_at_pause(*static_cast<ucontext_t*>(context))) {
    execution.needed_precautions |= pauses_give_way;
    fail(unfinished, name_of(execution.self->id) + " spins in code that is not instrumented");
  }
  // A thread that we hold back may have a spin lock that is not instrumented.
  const bool one_is_held = execution.watch != nullptr && execution.watch->is_holding;
  if (!one_is_held && execution.options->has_newest_rules && execution.threads > 1 && !is_debugged)
    static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] |= trap_flag;
  if (stuck_ticks < (one_is_held ? 1 : 5) * ticks_per_second) return;
  fail(unfinished, name_of(execution.self->id) + " has not used shared memory for five seconds");
}

}  // namespace

void start_watchdog() {
  if (!std::exchange(is_started, true)) call_in_each_fork(start_watchdog);
  is_debugged = is_under_debugger();
  struct sigaction action{};
  action.sa_sigaction = on_tick;
  // Not deferred, because the handler may never return to unblock the signal.
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;
  sigaction(SIGALRM, &action, nullptr);
  constexpr timeval tick{0, 1'000'000 / ticks_per_second};
  const itimerval each_tick{tick, tick};
  setitimer(ITIMER_REAL, &each_tick, nullptr);
}

TimeLimit::TimeLimit(const kernel::Budget& budget) : outer_(time_limit) {
  time_limit = &budget;
  is_late = false;
}

TimeLimit::~TimeLimit() {
  time_limit = outer_;
  is_late = false;
}

void limit_memory(std::size_t megabytes) { most_megabytes = megabytes; }

void end_run_if_past_limits() {
  if (is_too_large) {
    fail(unfinished, "the search has used more than " + std::to_string(most_megabytes) +
                         " MB of memory, which --max-memory sets");
  }
  if (is_late) fail(out_of_time, "the time ran out in the middle of a run");
}

}  // namespace lockstep::explore
