#include "explore/memory/instruction_trace.hpp"

#include <ucontext.h>

#include <csignal>

#include "explore/host/modules.hpp"
#include "explore/memory/races.hpp"

namespace lockstep::explore {
namespace {

/// Each takes some microseconds.
constexpr std::size_t most_instructions = 10'000;

/// A `lock` prefix, or an exchange with memory, which needs none.
bool is_locked(const unsigned char* code) {
  constexpr std::string_view other_prefixes = "\x26\x2E\x36\x3E\x64\x65\x66\x67\xF2\xF3";
  while (other_prefixes.find(static_cast<char>(*code)) != std::string_view::npos) ++code;
  if (*code == 0xF0) return true;
  if ((*code & 0xF0U) == 0x40) ++code;  // REX
  return (code[0] == 0x86 || code[0] == 0x87) && code[1] < 0xC0;
}

void on_trap(int /*signal*/, siginfo_t* cause, void* context) {
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (cause->si_code != TRAP_TRACE) {
    if (mode != Mode::program) return;
    mode = Mode::runtime;
    fail(kernel::crash,
         name_of(execution.self->id) + " reaches a breakpoint instruction (SIGTRAP)");
  }
  const auto next = static_cast<std::uintptr_t>(registers[REG_RIP]);
  if (instructions_to_trace > 0 && mode == Mode::program &&
      is_locked(reinterpret_cast<const unsigned char*>(next))) {
    const Module* module = module_at(next);
    if (module == nullptr || !module->is_system) {
      execution.watch->saw_unseen_order = true;
      instructions_to_trace = 0;
    }
  }
  // Our own code is not traced. `set_mode` goes on after it.
  if (instructions_to_trace == 0 || mode != Mode::program) {
    registers[REG_EFL] &= ~trap_flag;
  } else {
    instructions_to_trace = instructions_to_trace - 1;
  }
}

}  // namespace

void prepare_tracing() {
  struct sigaction action{};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGTRAP, &action, nullptr);
}

void start_tracing() { instructions_to_trace = most_instructions; }

}  // namespace lockstep::explore
