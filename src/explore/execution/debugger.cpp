#include "explore/execution/debugger.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <map>

#include "explore/execution/process.hpp"
#include "explore/host/call_stack.hpp"
#include "explore/host/streams.hpp"

// Takes on `Registers`, as if the program had just called it, and sleeps for ever.
extern "C" [[noreturn]] void lockstep_thread_stands_here(const void* registers);
asm(R"(
  .pushsection .text
  .type lockstep_thread_stands_here, @function
lockstep_thread_stands_here:
  .cfi_startproc
  mov 16(%rdi), %rbx
  mov 24(%rdi), %rbp
  mov 32(%rdi), %r12
  mov 40(%rdi), %r13
  mov 48(%rdi), %r14
  mov 56(%rdi), %r15
  mov 8(%rdi), %rsp
  sub $8, %rsp
  movq $0, (%rdi)
1:
  mov $34, %eax
  syscall
  jmp 1b
  .cfi_endproc
  .size lockstep_thread_stands_here, . - lockstep_thread_stands_here
  .popsection
)");

namespace lockstep::explore {
namespace {

struct SuspendedThreads {
  std::map<ThreadId, Registers> registers;
};

void* stand_in(void* registers) { lockstep_thread_stands_here(registers); }

}  // namespace

bool is_under_debugger() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {
  }
  return status >> word && word != "0";
}

void note_registers() {
  of_execution<SuspendedThreads>().registers[execution.self->id] = registers_of_program();
}

void stop_in_debugger(bool running_thread_has_failed) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_setsigmask_np(&attributes, &all);
  for (auto& [id, registers] : of_execution<SuspendedThreads>().registers) {
    const bool is_this_one = running_thread_has_failed && id == execution.self->id;
    pthread_t thread{};
    if (is_this_one || thread_numbered(id).has_ended || registers.stack_pointer == 0 ||
        pthread_create(&thread, &attributes, stand_in, &registers) != 0)
      continue;
    pthread_setname_np(thread, name_of(id).c_str());
    // It clears this word once it stands there.
    while (std::atomic_ref(registers.instruction).load() != 0) sched_yield();
  }
  pthread_setname_np(pthread_self(),
                     running_thread_has_failed ? name_of(execution.self->id).c_str() : "lockstep");
  print(
      "lockstep: the run fails here. `info threads` lists the program's threads, and `thread apply "
      "all bt` shows where each is.\n",
      /*is_error=*/true);
  std::raise(SIGTRAP);
}

}  // namespace lockstep::explore
