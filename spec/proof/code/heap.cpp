#include "spec/proof/code/heap.hpp"

#include <bit>
#include <cstdlib>

#include "spec/proof/code/search.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's names
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void __libc_free(void* memory);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

using lockstep::proof::code::heap;
using lockstep::proof::code::Heap;

Heap* lockstep::proof::code::heap = nullptr;

extern "C" void* malloc(std::size_t size) noexcept {
  if (heap == nullptr || !heap->is_in_use) return __libc_malloc(size);
  const auto index = static_cast<std::size_t>(std::countr_one(heap->used));
  if (index == heap->blocks.size() || size > sizeof(Heap::Block))
    lockstep::proof::code::refuse("it uses more memory than the search has room for");
  heap->used |= static_cast<std::uint16_t>(1U << index);
  return &heap->blocks[index];
}

extern "C" void free(void* memory) noexcept {
  const std::size_t index =
      (reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(heap)) /
      sizeof(Heap::Block);
  if (heap == nullptr || index >= heap->blocks.size()) return __libc_free(memory);
  heap->blocks[index] = {};
  heap->used &= static_cast<std::uint16_t>(~(1U << index));
}
