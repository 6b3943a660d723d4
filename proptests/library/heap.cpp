#include "heap.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace heap = lockstep::tests::heap;

void* operator new(std::size_t size, std::align_val_t alignment) {
  if (std::exchange(heap::fail_at, std::max(heap::fail_at - 1, 0)) == 1) throw std::bad_alloc();
  void* block = memalign(static_cast<std::size_t>(alignment), size);
  if (block == nullptr) throw std::bad_alloc();
  ++heap::allocations;
  heap::bytes_in_use += static_cast<std::int64_t>(malloc_usable_size(block));
  return block;
}

void* operator new(std::size_t size) {
  return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}

void operator delete(void* block) noexcept {
  heap::bytes_in_use -= static_cast<std::int64_t>(malloc_usable_size(block));
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  operator delete(block);
}
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(block);
}
