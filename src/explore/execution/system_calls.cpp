#include "explore/execution/system_calls.hpp"

#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdarg>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/host/forked.hpp"

namespace lockstep::explore {
namespace {

struct Entry {
  Handler handler = nullptr;
  Uses uses = Uses::nothing_shared;
};
constinit std::array<Entry, 512> table{};
constinit bool is_intercepting = false;

/// It runs on the calling thread's own stack, so it may wait there like any other step.
void on_system_call(int /*signal*/, siginfo_t* cause, void* context) {
  const InMode in_runtime;
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const int error = errno;
  registers[REG_RAX] = perform({cause->si_syscall,
                                {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                                 registers[REG_R10], registers[REG_R8], registers[REG_R9]}});
  errno = error;
}

}  // namespace

long perform(const Call& call) {
  const auto index = static_cast<std::size_t>(call.number);
  if (index >= table.size() || table[index].handler == nullptr) refuse(call.name());
  if (execution.prefix != nullptr) reach_possible_end_of_prefix();
  execution.self->caller = index;
  if (table[index].uses == Uses::process_tables)
    step_if_systematic(Op::update, cell_of_descriptors());
  if (table[index].uses == Uses::settings) step_for_order(Op::update, cell_of_descriptors());
  return table[index].handler(call);
}

void intercept_system_calls() {
  if (table[SYS_read].handler == nullptr) {
    for (const auto list : rule_lists) {
      for (const auto& [uses, rules] : list()) {
        for (const Rule& rule : rules)
          table.at(static_cast<std::size_t>(rule.number)) = {rule.handler, uses};
      }
    }
    call_in_each_fork(intercept_system_calls);
  }
  struct sigaction action{};
  action.sa_sigaction = on_system_call;
  // Not deferred, because other threads run before the handler returns.
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSYS, &action, nullptr);
  // The C library's code that returns from any handler is itself a system call, which must pass.
  sigaction(SIGSYS, nullptr, &action);
  constexpr std::size_t restorer_bytes = 16;
  is_intercepting = real_call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
                              action.sa_restorer, restorer_bytes, &mode) == 0;
}

bool sees_system_calls() { return is_intercepting; }

}  // namespace lockstep::explore

extern "C" long syscall(long number, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  std::array<long, 6> with{};
  va_list list;
  va_start(list, number);
  for (long& argument : with) argument = va_arg(list, long);
  va_end(list);
  using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own
  if (number == SYS_gettid) return gettid();
  // It is no cancellation point.
  bool unused = false;
  bool& is_cancellable = mode == Mode::program ? this_thread().cancellation.is_enabled : unused;
  const bool was_cancellable = std::exchange(is_cancellable, false);
  const long result = call_as_libc(number, with[0], with[1], with[2], with[3], with[4], with[5]);
  is_cancellable = was_cancellable;
  return result;
}
