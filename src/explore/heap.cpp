// `malloc` for the whole process. The program's heap is emptied before each run, and ours is not.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#include "explore/memory.hpp"

namespace lockstep::explore {
namespace {

constexpr std::size_t heap_bytes = std::size_t{16} << 30U;
constexpr std::size_t unit = 16;

struct Header {
  std::size_t size;
  std::byte* next_free;
};

Header& header_of(void* block) { return static_cast<Header*>(block)[-1]; }

/// Hands out memory in order, and keeps a list of freed blocks for each power of two.
class Heap {
 public:
  constexpr explicit Heap(std::uintptr_t base) : base_(base) {}

  std::byte* allocate(std::size_t size, std::size_t alignment) {
    if (size > heap_bytes || alignment > heap_bytes) return nullptr;
    if (top == nullptr) top = map_memory(base_, heap_bytes);
    const std::size_t capacity = std::bit_ceil(std::max(size, unit));
    std::byte*& first_free = free_lists[static_cast<std::size_t>(std::countr_zero(capacity))];
    std::byte* block = first_free;
    if (block != nullptr && reinterpret_cast<std::uintptr_t>(block) % alignment == 0) {
      first_free = header_of(block).next_free;
    } else {
      block = top + sizeof(Header);
      block += -reinterpret_cast<std::uintptr_t>(block) % alignment;
      if (!holds(block + capacity)) return nullptr;
      top = block + capacity;
    }
    header_of(block).size = size;
    return block;
  }

  void keep_for_reuse(void* block) {
    const auto list = std::countr_zero(std::bit_ceil(std::max(header_of(block).size, unit)));
    header_of(block).next_free =
        std::exchange(free_lists[static_cast<std::size_t>(list)], static_cast<std::byte*>(block));
  }

  [[nodiscard]] bool holds(const void* address) const { return offset_of(address) < heap_bytes; }
  [[nodiscard]] std::size_t offset_of(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - base_;
  }

  std::byte* top = nullptr;
  std::array<std::byte*, 40> free_lists{};

 private:
  std::uintptr_t base_;
};

constinit Heap programs(heap_base);
constinit Heap ours(heap_base + heap_bytes);
constinit std::byte* top_at_start = nullptr;
/// For each 16 bytes of the program's heap, the access that freed them.
constinit std::uint32_t* freed = nullptr;

/// Use after free shows only if memory is not reused, and an ABA bug only if it is.
enum class Reuse : std::uint8_t { undecided, never, at_once };
constinit Reuse reuse = Reuse::undecided;
constexpr std::size_t most_without_reuse = std::size_t{256} << 20U;

void mark_freed(void* block, std::uint32_t access) {
  std::fill_n(freed + (programs.offset_of(block) / unit),
              (std::max(header_of(block).size, unit) + unit - 1) / unit, access);
}

void* allocate(std::size_t size, std::size_t alignment) {
  std::byte* block =
      (mode == Mode::runtime ? ours : programs).allocate(size, std::max(alignment, unit));
  if (block == nullptr) errno = ENOMEM;
  if (block == nullptr || mode != Mode::program) return block;
  mark_freed(block, 0);
  // Otherwise a read of memory that was never written would see what an earlier run left there.
  std::memset(block, 0xBE, std::min<std::size_t>(size, 1 << 16));
  return block;
}

void deallocate(void* block, const void* caller) {
  if (ours.holds(block)) ours.keep_for_reuse(block);
  if (block == nullptr || ours.holds(block) || mode != Mode::program) return;
  const InMode in_runtime;
  if (!programs.holds(block))
    fail("crash", name_of(run.self->id) + " frees memory that is not on the heap");
  if (const std::uint32_t earlier = freed_by(reinterpret_cast<std::uintptr_t>(block))) {
    fail_after(earlier, "use-after-free", "memory is freed twice", "frees @ again", block);
  }
  // Libraries that were not instrumented order their frees by counts that we cannot see.
  forget_accesses(block, header_of(block).size,
                  is_in_executable(reinterpret_cast<std::uintptr_t>(caller)));
  mark_freed(block, number_access("frees @", block));
  if (reuse == Reuse::undecided) reuse = scheduler().pick(2) == 0 ? Reuse::never : Reuse::at_once;
  if (reuse == Reuse::at_once || programs.offset_of(programs.top) > most_without_reuse)
    programs.keep_for_reuse(block);
}

}  // namespace

std::byte* map_memory(std::uintptr_t at, std::size_t bytes) {
  const int flags =
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at != 0 ? MAP_FIXED_NOREPLACE : 0);
  void* memory = mmap(reinterpret_cast<void*>(at), bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory != MAP_FAILED) return static_cast<std::byte*>(memory);
  constexpr std::string_view message =
      "lockstep: cannot reserve address space; is there a limit on it?\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  _exit(3);
}

std::span<std::byte> mark_heap() {
  std::byte* first = programs.allocate(0, unit);
  top_at_start = programs.top;
  freed = reinterpret_cast<std::uint32_t*>(map_memory(0, heap_bytes / unit * sizeof *freed));
  return {first - programs.offset_of(first), top_at_start};
}

void reset_heap() {
  std::fill_n(freed, programs.offset_of(programs.top) / unit, 0);
  programs.top = top_at_start;
  programs.free_lists = {};
  reuse = Reuse::undecided;
}

std::uint32_t freed_by(std::uintptr_t address) {
  return address - heap_base < heap_bytes ? freed[(address - heap_base) / unit] : 0;
}

}  // namespace lockstep::explore

using lockstep::explore::allocate, lockstep::explore::deallocate, lockstep::explore::header_of;

extern "C" {

void* malloc(std::size_t size) noexcept { return allocate(size, 0); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allocate(size, alignment);
}
void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return allocate(size, alignment);
}
void* valloc(std::size_t size) noexcept { return allocate(size, 4096); }
void free(void* block) noexcept { deallocate(block, __builtin_return_address(0)); }
std::size_t malloc_usable_size(void* block) noexcept {
  return block != nullptr ? header_of(block).size : 0;
}

int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  *block = allocate(size, alignment);
  return *block != nullptr ? 0 : ENOMEM;
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  std::size_t bytes = 0;
  void* block = allocate(__builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes, 0);
  return block != nullptr ? std::memset(block, 0, bytes) : nullptr;
}

void* realloc(void* old, std::size_t size) noexcept {
  void* block = allocate(size, 0);
  if (block == nullptr || old == nullptr) return block;
  std::memcpy(block, old, std::min(size, header_of(old).size));
  deallocate(old, __builtin_return_address(0));
  return block;
}
}

// The library's own would call `free`, and hide who the caller is.
// NOLINTBEGIN(misc-new-delete-overloads): its `operator new` calls our `malloc`
void operator delete(void* block) noexcept { deallocate(block, __builtin_return_address(0)); }
void operator delete[](void* block) noexcept { deallocate(block, __builtin_return_address(0)); }
void operator delete(void* block, std::size_t /*size*/) noexcept {
  deallocate(block, __builtin_return_address(0));
}
void operator delete[](void* block, std::size_t /*size*/) noexcept {
  deallocate(block, __builtin_return_address(0));
}
// NOLINTEND(misc-new-delete-overloads)
