// Replaces `operator new` in the programs that simulate, so that the scheduler can fail it.
#include <cstdlib>
#include <new>

#include "engine/kernel/scheduler.hpp"
#include "support/kernel_alias.hpp"

namespace {

using lockstep::kernel::AllocationsMayFail;
using lockstep::kernel::Scheduler;

template <class Allocate>
void* allocate(const Allocate& from_system) {
  if (AllocationsMayFail::now && Scheduler::is_running() &&
      Scheduler::current().allocation_fails()) {
    throw std::bad_alloc();
  }
  for (;;) {
    if (void* block = from_system()) return block;
    if (std::get_new_handler() == nullptr) throw std::bad_alloc();
    std::get_new_handler()();
  }
}

}  // namespace

void* operator new(std::size_t size) {
  return allocate([=] { return std::malloc(size == 0 ? 1 : size); });
}

void* operator new(std::size_t size, std::align_val_t alignment) {
  const auto unit = static_cast<std::size_t>(alignment);
  return allocate([=] { return std::aligned_alloc(unit, (size / unit + 1) * unit); });
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(block);
}
