#include "explore/thread_slots.hpp"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <system_error>

#include "explore/memory.hpp"

// Calls `function` with the stack pointer at `top`. It is the outermost frame for an unwinder.
extern "C" void lockstep_call_on_stack(void (*function)(), void* top);
asm(R"(
  .pushsection .text
  .type lockstep_call_on_stack, @function
lockstep_call_on_stack:
  .cfi_startproc
  .cfi_undefined rip
  push %rbp
  mov %rsp, %rbp
  mov %rsi, %rsp
  call *%rdi
  mov %rbp, %rsp
  pop %rbp
  ret
  .cfi_endproc
  .size lockstep_call_on_stack, . - lockstep_call_on_stack
  .popsection
)");

namespace lockstep::explore {
namespace {

constexpr std::size_t stack_bytes = std::size_t{8} << 20U;
constexpr std::size_t guard_bytes = std::size_t{64} << 10U;

constinit std::array<ThreadSlot, most_live_threads>* slots = nullptr;
constinit std::uintptr_t real_main = 0;
constinit std::uintptr_t current = 0;
constinit bool has_instruction = false;
constinit std::size_t storage_bytes = 0;
sem_t parked;

void set_thread_pointer(std::uintptr_t pointer) {
  if (std::exchange(current, pointer) == pointer) return;
  if (has_instruction) {
    asm volatile("wrfsbase %0" : : "r"(pointer) : "memory");
  } else {
    long call = SYS_arch_prctl;
    asm volatile("syscall" : "+a"(call) : "D"(ARCH_SET_FS), "S"(pointer) : "rcx", "r11", "memory");
  }
}

/// On x86-64, the variables of every library that is loaded at the start lie just below the
/// pointer.
int measure_storage(dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) {
  if (object->dlpi_tls_data == nullptr) return 0;
  storage_bytes =
      std::max(storage_bytes, real_main - reinterpret_cast<std::uintptr_t>(object->dlpi_tls_data));
  return 0;
}

}  // namespace

void* ThreadSlot::park(void* /*slot*/) {
  sem_post(&parked);
  for (;;) pause();
}

void ThreadSlot::make_all() {
  has_instruction = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
  current = real_main = pthread_self();
  dl_iterate_phdr(measure_storage, nullptr);
  slots = new std::array<ThreadSlot, most_live_threads>();
  std::byte* stacks = map_memory(stacks_base, most_live_threads * stack_bytes);
  madvise(stacks, most_live_threads * stack_bytes, MADV_NOHUGEPAGE);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, storage_bytes + (std::size_t{128} << 10U));
  sigset_t all;
  sigfillset(&all);
  pthread_attr_setsigmask_np(&attributes, &all);
  sem_init(&parked, 0, 0);
  for (ThreadSlot& slot : *slots) {
    if (const int error = pthread_create(&slot.thread_pointer_, &attributes, park, nullptr)) {
      throw std::system_error(error, std::generic_category(), "cannot start a thread");
    }
    mprotect(stacks, guard_bytes, PROT_NONE);
    slot.stack_ = {stacks + guard_bytes, stack_bytes - guard_bytes};
    slot.storage_ = {reinterpret_cast<std::byte*>(slot.thread_pointer_ - storage_bytes),
                     storage_bytes};
    stacks += stack_bytes;
  }
  for (std::size_t i = 0; i < slots->size(); ++i) sem_wait(&parked);
  for (ThreadSlot& slot : *slots)
    slot.fresh_storage_.assign(slot.storage_.begin(), slot.storage_.end());
}

ThreadSlot& ThreadSlot::at(std::size_t index) { return (*slots)[index]; }
void ThreadSlot::leave() { set_thread_pointer(real_main); }
void ThreadSlot::enter() const { set_thread_pointer(thread_pointer_); }

void ThreadSlot::run(void (*function)()) {
  std::ranges::copy(fresh_storage_, storage_.begin());
  enter();
  lockstep_call_on_stack(function, stack_.data() + stack_.size());
}

}  // namespace lockstep::explore
