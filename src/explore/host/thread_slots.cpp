#include "explore/host/thread_slots.hpp"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "explore/host/mode.hpp"
#include "explore/host/modules.hpp"
#include "explore/host/placement.hpp"
#include "explore/host/real_call.hpp"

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

constinit std::array<ThreadSlot, most_live_threads>* slots = nullptr;
constinit std::uintptr_t real_main = 0;
constinit std::uintptr_t current = 0;
constinit bool has_instruction = false;
constinit std::size_t storage_bytes = 0;
constinit std::size_t record_bytes = 0;  ///< Of the C library's record, above the pointer.

void set_thread_pointer(std::uintptr_t pointer) {
  if (std::exchange(current, pointer) == pointer) return;
  if (has_instruction) {
    asm volatile("wrfsbase %0" : : "r"(pointer) : "memory");
  } else {
    real_call(SYS_arch_prctl, ARCH_SET_FS, pointer);
  }
}

/// On x86-64, the variables of every library that is loaded at the start lie just below the
/// pointer. This calls `visit` with each module's distance from it, and the size.
template <class Visit>
void for_each_storage(Visit visit) {
  const auto call = [](dl_phdr_info* object, std::size_t /*size*/, void* visitor) {
    const std::size_t distance = real_main - number_of(object->dlpi_tls_data);
    // One that was loaded later has its variables on the heap.
    if (object->dlpi_tls_data == nullptr || distance > most_stack_bytes) return 0;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type == PT_TLS)
        (*static_cast<Visit*>(visitor))(number_of(object->dlpi_phdr), distance, segment.p_memsz);
    }
    return 0;
  };
  dl_iterate_phdr(call, &visit);
}

/// Behind the back of the C library, which so keeps the storage as that of a living thread.
void* end_at_once(void* /*unused*/) {
  for (;;) real_call(SYS_exit, 0);
}

/// Where the C library's record of a thread has its ID. Another word may happen to be equal, but
/// only this one decides the thread's clock.
std::size_t index_of_id() {
  auto* const words = reinterpret_cast<volatile pid_t*>(real_main);
  const auto own_clock = [] {
    clockid_t clock = 0;
    pthread_getcpuclockid(real_main, &clock);
    return clock;
  };
  const clockid_t before = own_clock();
  // Linux's encoding of a thread's clock. Not `gettid`, which differs in a forked job.
  const pid_t recorded = ~(before >> 3);
  for (std::size_t index = 0;; ++index) {
    const pid_t word = words[index];
    if (word != recorded) continue;
    words[index] = word + 1;
    const bool is_it = own_clock() != before;
    words[index] = word;
    if (is_it) return index;
  }
}

}  // namespace

void ThreadSlot::make_all() {
  if (slots != nullptr) return;
  const InMode in_runtime;
  has_instruction = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
  current = real_main = pthread_self();
  for_each_storage([](std::uintptr_t /*module*/, std::size_t distance, std::size_t /*size*/) {
    storage_bytes = std::max(storage_bytes, distance);
  });
  slots = new std::array<ThreadSlot, most_live_threads>();
  map_memory(stacks_base, most_live_threads * slot_bytes, /*is_usable=*/false);
  // The C library puts a thread's storage at the top of the stack that it is given.
  const std::size_t real_stack_bytes = (storage_bytes | 0xFFFFU) + 1 + (std::size_t{68} << 10U);
  std::byte* real_stack = map_memory(storage_base, most_live_threads * real_stack_bytes);
  madvise(real_stack, most_live_threads * real_stack_bytes, MADV_NOHUGEPAGE);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_setsigmask_np(&attributes, &all);
  for (std::uintptr_t start = stacks_base; ThreadSlot & slot : *slots) {
    pthread_attr_setstack(&attributes, real_stack, real_stack_bytes);
    if (pthread_create(&slot.thread_pointer_, &attributes, end_at_once, nullptr) != 0)
      give_up(3, "cannot start a thread; is there a limit on them?");
    real_stack += real_stack_bytes;
    record_bytes = number_of(real_stack) - slot.thread_pointer_;
    slot.storage_ = {real_stack - record_bytes - storage_bytes, real_stack};
    slot.start_ = std::exchange(start, start + slot_bytes);
  }
  const std::size_t index = index_of_id();
  for (pid_t id = 4'500'000; ThreadSlot & slot : *slots) {
    const std::atomic_ref recorded(reinterpret_cast<pid_t*>(slot.thread_pointer_)[index]);
    while (recorded.load() != 0) sched_yield();  // Linux clears it once the thread has ended.
    recorded = slot.real_id_ = ++id;
    slot.fresh_storage_.assign(slot.storage_.begin(), slot.storage_.end());
    slot.fresh_table_.assign(slot.table_of_modules().begin(), slot.table_of_modules().end());
  }
}

/// The "dynamic thread vector" of the ELF TLS ABI, which a `dlopen` adds to. Each entry has two
/// words, and the one before the first holds their number.
Bytes ThreadSlot::table_of_modules() const {
  auto* const table = reinterpret_cast<std::size_t* const*>(thread_pointer_)[1];
  return {reinterpret_cast<std::byte*>(table), (table[-2] + 1) * 2 * sizeof(std::size_t)};
}

void ThreadSlot::inherit_from_real_main() {
  for_each_storage([](std::uintptr_t address, std::size_t distance, std::size_t size) {
    const Module* module = module_at(address);
    if (module == nullptr || module->is_system || module->serves_only_us) return;
    std::copy_n(reinterpret_cast<std::byte*>(real_main - distance), size,
                &at(0).fresh_storage_[storage_bytes - distance]);
  });
}

ThreadSlot& ThreadSlot::at(std::size_t index) { return (*slots)[index]; }
void ThreadSlot::leave() { set_thread_pointer(real_main); }
void ThreadSlot::enter() const { set_thread_pointer(thread_pointer_); }
Bytes ThreadSlot::variables() const { return storage_.first(storage_bytes); }

Bytes ThreadSlot::runtime_storage() {
  return {reinterpret_cast<std::byte*>(real_main - storage_bytes), storage_bytes + record_bytes};
}

Bytes ThreadSlot::prepare(std::size_t stack_bytes, bool may_shrink) {
  std::ranges::copy(fresh_storage_, storage_.begin());
  std::ranges::copy(fresh_table_, table_of_modules().begin());
  auto* const top = reinterpret_cast<std::byte*>(start_ + slot_bytes);
  if (stack_bytes_ == 0) {
    constexpr std::size_t guard_bytes = std::size_t{1} << 20U;
    mprotect(call_frames(), slot_bytes - most_stack_bytes - guard_bytes, PROT_READ | PROT_WRITE);
    madvise(call_frames(), slot_bytes, MADV_NOHUGEPAGE);
  }
  if (stack_bytes > stack_bytes_ || (stack_bytes < stack_bytes_ && may_shrink)) {
    mprotect(top - stack_bytes_, stack_bytes_, PROT_NONE);
    mprotect(top - stack_bytes, stack_bytes, PROT_READ | PROT_WRITE);
    stack_bytes_ = stack_bytes;
  }
  return {top - stack_bytes, top};
}

void ThreadSlot::call_on_stack(void (*function)()) const {
  lockstep_call_on_stack(function, reinterpret_cast<void*>(start_ + slot_bytes));
}

}  // namespace lockstep::explore
