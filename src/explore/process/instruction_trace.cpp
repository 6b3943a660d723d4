#include "explore/process/instruction_trace.hpp"

#include <ucontext.h>

#include <csignal>

#include "explore/memory/races.hpp"
#include "explore/process/modules.hpp"

namespace lockstep::explore {
namespace {

constexpr std::size_t most_instructions = 60'000;
constexpr long long trap_flag = 0x100;
constinit volatile std::size_t instructions_left = 0;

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
    fail(kernel::crash, name_of(run.self->id) + " reaches a breakpoint instruction (SIGTRAP)");
  }
  const auto next = static_cast<std::uintptr_t>(registers[REG_RIP]);
  if (instructions_left > 0 && mode == Mode::program &&
      is_locked(reinterpret_cast<const unsigned char*>(next))) {
    const Module* module = module_at(next);
    if (module == nullptr || !module->is_system) {
      run.watch->saw_unseen_order = true;
      instructions_left = 0;
    }
  }
  if (instructions_left == 0) {
    registers[REG_EFL] &= ~trap_flag;
  } else {
    instructions_left = instructions_left - 1;
  }
}

}  // namespace

void prepare_tracing() {
  struct sigaction action{};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGTRAP, &action, nullptr);
}

void start_tracing() {
  instructions_left = most_instructions;
  go_on_tracing();
}

[[gnu::noinline]] void go_on_tracing() {
  if (instructions_left == 0) return;
  // Below the red zone, in which the compiler may keep values.
  asm volatile("sub $128, %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
               :
               : "i"(trap_flag)
               : "cc", "memory");
}

void stop_tracing() { instructions_left = 0; }

}  // namespace lockstep::explore
