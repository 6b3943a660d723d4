#include "explore/memory/machine_code.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "explore/execution/debugger.hpp"
#include "explore/execution/system_calls.hpp"
#include "explore/host/instructions.hpp"
#include "explore/memory/annotations.hpp"
#include "explore/memory/atomics.hpp"
#include "explore/memory/unseen_spins.hpp"

namespace lockstep::explore {
namespace {

/// No instruction begins with it. A breakpoint would be taken by a debugger for its own.
constexpr std::uint8_t invalid_byte = 0x06;
constexpr std::uint8_t lock_prefix = 0xF0;

struct Trap {
  const Instruction* instruction;
  /// Except for its exchanges, the C++ library's are counts of references, whose order among other
  /// steps changes nothing.
  bool is_step;
};

struct MachineCode {
  std::map<std::string, std::vector<Instruction>> by_path;
  std::unordered_map<std::uintptr_t, Trap> traps;
  std::vector<Bytes> prebuilt;
  std::size_t prebuilt_at_start = 0;
  bool is_watching_prebuilt = false;
  bool traps_pauses = false;
  struct sigaction on_real_fault{};
};
constinit MachineCode* machine_code = nullptr;

struct NewCode {
  bool has_come = false;
  std::set<std::uintptr_t> bases;
  std::uint32_t runs_of_prebuilt = 0;
};

std::vector<Bytes> code_of(const Module& module) {
  std::vector<Bytes> code;
  for (const auto& segment : module.segments) {
    const std::uintptr_t start = module.base + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X))
      code.push_back(bytes_between(start - (start % page_size), start + segment.p_memsz));
  }
  return code;
}

void allow(const std::vector<Bytes>& code, int protection) {
  for (const Bytes part : code) real_call(SYS_mprotect, part.data(), part.size(), protection);
}

bool is_watched(const Module& module) {
  return module.is_cpp_library() || (!module.is_system && !module.serves_only_us);
}

void write_traps(const Module& module, bool only_pauses) {
  const auto [known, is_new] = machine_code->by_path.try_emplace(module.path);
  if (is_new) known->second = ordering_instructions_in(module);
  if (known->second.empty()) return;
  allow(code_of(module), PROT_READ | PROT_WRITE | PROT_EXEC);
  for (const Instruction& instruction : known->second) {
    if (instruction.kind == Instruction::Kind::pause ? !machine_code->traps_pauses : only_pauses)
      continue;
    const bool is_step =
        !module.is_cpp_library() || instruction.kind == Instruction::Kind::exchange;
    // A debugger would stop at each, and the schedule is the same without them.
    static const bool is_debugged = is_under_debugger();
    if (is_debugged && !is_step) continue;
    const std::span bytes(reinterpret_cast<std::uint8_t*>(module.base + instruction.offset),
                          instruction.bytes.size());
    machine_code->traps[number_of(bytes.data())] = {&instruction, is_step};
    // Another prefix may come first.
    if (instruction.kind == Instruction::Kind::locked)
      std::iter_swap(bytes.begin(), std::ranges::find(bytes, lock_prefix));
    bytes[0] = invalid_byte;
  }
  allow(code_of(module), PROT_READ | PROT_EXEC);
}

void add_traps(const Module& module) {
  if (!is_watched(module)) return;
  write_traps(module, /*only_pauses=*/false);
  if (!module.is_instrumented && !module.is_cpp_library())
    std::ranges::copy(code_of(module), std::back_inserter(machine_code->prebuilt));
}

void take_step_of(Trap trap, const mcontext_t& registers) {
  const Instruction::Kind kind = trap.instruction->kind;
  const auto place = static_cast<std::uintptr_t>(registers.gregs[REG_RIP]);
  if (kind == Instruction::Kind::fence) return execution.self->caller = place, full_fence();
  if (kind == Instruction::Kind::pause) {
    if ((execution.options->precautions & pauses_give_way) == 0) return;
    // Plain loads in this loop may be what orders it after the other threads.
    const InMode in_runtime;
    if (execution.self->steps_at_last_pause == execution.steps) perform({SYS_sched_yield, {}});
    execution.self->steps_at_last_pause = execution.steps;
    return see_all_stores();
  }
  const LockedUpdate update = (InMode(), update_by(*trap.instruction, registers));
  if (!trap.is_step) return acquire_at(update.address), release_at(update.address);
  execution.self->caller = place;
  // Compilers write a fence as a locked change of nothing, on top of the stack.
  const std::uintptr_t above_top =
      number_of(update.address) - static_cast<std::uintptr_t>(registers.gregs[REG_RSP]);
  if ((above_top == 0 || above_top >= -std::uintptr_t{128}) && update.change(1) == Value{1} &&
      update.change(0) == Value{0})
    return full_fence();
  expect_locked_update(update);
}

void on_invalid_instruction(int signal, siginfo_t* cause, void* context) {
  mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
  const auto found =
      machine_code->traps.find(static_cast<std::uintptr_t>(registers.gregs[REG_RIP]));
  if (found == machine_code->traps.end())
    return machine_code->on_real_fault.sa_sigaction(signal, cause, context);
  const Trap trap = found->second;
  const int error = errno;
  if (mode == Mode::program && execution.options->has_newest_rules) take_step_of(trap, registers);
  errno = error;
  const Instruction& instruction = *trap.instruction;
  if (instruction.kind == Instruction::Kind::exchange) perform_exchange(instruction, registers);
  registers.gregs[REG_RIP] +=
      instruction.kind == Instruction::Kind::locked ? 1 : std::ssize(instruction.bytes);
}

void on_trap(int /*signal*/, siginfo_t* cause, void* context) {
  if (cause->si_code == TRAP_TRACE)
    return after_single_instruction(static_cast<ucontext_t*>(context)->uc_mcontext);
  if (mode != Mode::program) return;
  mode = Mode::runtime;
  fail(kernel::crash, name_of(execution.self->id) + " reaches a breakpoint instruction (SIGTRAP)");
}

}  // namespace

void watch_machine_code() {
  machine_code = new MachineCode();
  // On the thread's own stack and not deferred, because other threads run before it returns.
  struct sigaction action{};
  action.sa_sigaction = on_invalid_instruction;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGILL, &action, &machine_code->on_real_fault);
  action.sa_sigaction = on_trap;
  sigaction(SIGTRAP, &action, nullptr);
  std::ranges::for_each(modules(), add_traps);
  machine_code->prebuilt_at_start = machine_code->prebuilt.size();
}

void watch_pauses() {
  if (std::exchange(machine_code->traps_pauses, true)) return;
  for (const Module& module : modules()) {
    if (is_watched(module)) write_traps(module, /*only_pauses=*/true);
  }
}

void note_new_code() { of_execution<NewCode>().has_come = true; }

void watch_new_code() {
  auto& code = of_execution<NewCode>();
  if (!std::exchange(code.has_come, false)) return;
  for (const Module& module : list_modules()) {
    if (module_at(module.start) == nullptr && code.bases.insert(module.base).second)
      add_traps(module);
  }
}

bool has_prebuilt_code() { return !machine_code->prebuilt.empty(); }

std::uint32_t begin_to_watch_prebuilt_code() {
  if (!std::exchange(machine_code->is_watching_prebuilt, true))
    allow(machine_code->prebuilt, PROT_READ);
  return runs_of_prebuilt_code();
}

std::uint32_t runs_of_prebuilt_code() { return of_execution<NewCode>().runs_of_prebuilt; }

bool notices_prebuilt_code(std::uintptr_t address) {
  const InMode in_runtime;
  const auto holds = [&](Bytes part) { return address - number_of(part.data()) < part.size(); };
  if (!machine_code->is_watching_prebuilt || std::ranges::none_of(machine_code->prebuilt, holds))
    return false;
  machine_code->is_watching_prebuilt = false;
  allow(machine_code->prebuilt, PROT_READ | PROT_EXEC);
  ++of_execution<NewCode>().runs_of_prebuilt;
  return true;
}

void forget_prebuilt_code() {
  if (std::exchange(machine_code->is_watching_prebuilt, false))
    allow(machine_code->prebuilt, PROT_READ | PROT_EXEC);
  machine_code->prebuilt.resize(machine_code->prebuilt_at_start);
}

}  // namespace lockstep::explore
