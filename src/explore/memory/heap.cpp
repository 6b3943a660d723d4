#include "explore/memory/heap.hpp"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <new>

#include "explore/execution/faults.hpp"
#include "explore/execution/process.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/memory/races.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's own
extern "C" void* __libc_memalign(std::size_t alignment, std::size_t size);
extern "C" void __libc_free(void* block);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace lockstep::explore {
namespace {

constexpr std::size_t heap_bytes = std::size_t{16} << 30U;
constexpr std::size_t unit = 16;

struct Header {
  std::size_t size;
  std::byte* next_free;  ///< In a block that is in use, the block itself.
};

Header& header_of(void* block) { return static_cast<Header*>(block)[-1]; }

/// Hands out memory in order, and keeps a list of freed blocks for each power of two.
class Heap {
 public:
  constexpr explicit Heap(std::uintptr_t base, std::size_t bytes = heap_bytes)
      : base_(base), bytes_(bytes) {}

  std::byte* allocate(std::size_t size, std::size_t alignment) {
    if (size > heap_bytes || alignment > heap_bytes) return nullptr;
    if (top == nullptr) top = map_memory(base_, heap_bytes);
    const std::size_t capacity = std::bit_ceil(std::max(size, unit));
    std::byte*& first_free = list_for(size);
    std::byte* block = first_free;
    if (block != nullptr && reinterpret_cast<std::uintptr_t>(block) % alignment == 0) {
      first_free = header_of(block).next_free;
    } else {
      block = top + sizeof(Header);
      block += -reinterpret_cast<std::uintptr_t>(block) % alignment;
      if (!holds(block + capacity)) return nullptr;
      top = block + capacity;
    }
    header_of(block) = {size, block};
    return block;
  }

  void keep_for_reuse(void* block) {
    header_of(block).next_free =
        std::exchange(list_for(header_of(block).size), static_cast<std::byte*>(block));
  }

  std::byte*& list_for(std::size_t size) {
    return free_lists[static_cast<std::size_t>(
        std::countr_zero(std::bit_ceil(std::max(size, unit))))];
  }

  [[nodiscard]] bool holds(const void* address) const { return offset_of(address) < bytes_; }
  [[nodiscard]] std::size_t offset_of(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - base_;
  }

  std::byte* top = nullptr;
  std::array<std::byte*, 40> free_lists{};

 private:
  std::uintptr_t base_;
  std::size_t bytes_;
};

constinit Heap programs(heap_base);
constinit Heap ours(heap_base + heap_bytes);
/// Has our allocations during a prefix that is to be copied, so that they lie side by side.
struct PrefixHeap : Heap {
  using Heap::Heap;
  std::byte* floor = nullptr;  ///< Below it are blocks that outlived their run, and so stay.
  std::byte* start = nullptr;  ///< Of the present prefix's, while it is being run.
  std::ptrdiff_t in_use = 0;   ///< Blocks above the floor.

  void release(void* block) {
    if (block >= floor) --in_use;
    if (start != nullptr && block >= start) keep_for_reuse(block);
  }
};
constinit PrefixHeap of_prefixes(heap_base + (3 * heap_bytes));
constinit std::byte* top_at_start = nullptr;
/// For each 16 bytes of the program's heap, the free that freed them.
constinit std::uint32_t* freed = nullptr;

/// Use after free shows only if memory is not reused, and an ABA bug only if it is.
enum class Reuse : std::uint8_t { undecided, late, at_once };
/// So much freed memory is held back, which bounds what a long run needs.
constexpr std::size_t most_held_back = std::size_t{8} << 20U;

/// In a systematic run, a thread's addresses must not depend on what other threads have allocated.
/// So the first threads have heaps of their own, at the start of the program's.
struct OwnHeap {
  static constexpr std::size_t threads = 64;
  static constexpr std::size_t bytes = std::size_t{128} << 10U;

  Heap heap{0};
  Reuse reuse = Reuse::undecided;
  // A bit for each size of block, of those that it has freed and allocated beside other threads.
  std::uint64_t freed_sizes = 0;
  std::uint64_t allocated_sizes = 0;
};

std::uint64_t bit_of_size(std::size_t size) { return std::bit_ceil(std::max(size, unit)); }

/// What a process has done with the program's heap.
struct OwnBlocks {
  Reuse reuse = Reuse::undecided;
  bool has_freed_early_block = false;  ///< One from before the run.
  std::vector<OwnHeap> own_heaps;
  std::map<std::uintptr_t, Block> by_address;
  std::deque<void*> held_back;
  std::size_t bytes_held_back = 0;

  /// Calls `visit` with each part of the heap that it has allocated from.
  void for_each_part(const auto& visit) const {
    for (std::size_t i = 0; i < own_heaps.size(); ++i) {
      if (std::byte* top = own_heaps[i].heap.top)
        visit(Bytes(top_at_start + (i * OwnHeap::bytes), top));
    }
    visit(Bytes(top_at_start + (own_heaps.empty() ? 0 : OwnHeap::threads * OwnHeap::bytes),
                programs.top));
  }

  /// The same for the parts of `freed` that it may have written.
  void for_each_part_of_frees(const auto& visit) const {
    const auto visit_frees = [&](Bytes part) {
      visit(std::as_writable_bytes(
          std::span(freed + (programs.offset_of(part.data()) / unit), part.size() / unit)));
    };
    for_each_part(visit_frees);
    if (has_freed_early_block) visit_frees(bytes_between(heap_base, number_of(top_at_start)));
  }

  void forget_frees() const {
    for_each_part_of_frees([](Bytes part) { std::memset(part.data(), 0, part.size()); });
  }
};

/// Those of the running process, and what all have in common. The heap is empty again afterwards.
struct Blocks : OwnBlocks {
  Blocks() = default;
  Blocks(Blocks&&) = delete;
  ~Blocks() {
    forget_frees();
    programs.top = top_at_start;
    programs.free_lists = {};
  }

  std::unordered_set<std::uintptr_t> in_atomics;  ///< Only in a systematic run.
  std::uint32_t allocations = 0;
  std::uint32_t frees = 0;
};

/// Of a process that is not running.
struct BlocksAside : OwnBlocks {
  Heap heap{heap_base};
};

/// Null if the running thread has none.
OwnHeap* own_heap() {
  auto& own_heaps = of_execution<Blocks>().own_heaps;
  if (!scheduler().is_systematic() || execution.self->id >= OwnHeap::threads) return nullptr;
  if (own_heaps.empty()) programs.top += OwnHeap::threads * OwnHeap::bytes;
  if (own_heaps.size() <= execution.self->id) own_heaps.resize(execution.self->id + 1);
  OwnHeap& own = own_heaps[execution.self->id];
  if (own.heap.top != nullptr) return &own;
  std::byte* const start = top_at_start + (execution.self->id * OwnHeap::bytes);
  own.heap = Heap(number_of(start), OwnHeap::bytes);
  own.heap.top = start;
  return &own;
}

std::byte* allocate_own(std::size_t size, std::size_t alignment) {
  OwnHeap* const own = own_heap();
  if (own == nullptr || size > OwnHeap::bytes / 4) return nullptr;
  if (living_threads() > 1) own->allocated_sizes |= bit_of_size(size);
  if (living_threads() > 1 && (own->freed_sizes & bit_of_size(size)) != 0)
    execution.met |= met_own_freed_block;
  if ((execution.options->precautions & reuses_blocks) != 0) own->reuse = Reuse::at_once;
  if (own->reuse == Reuse::undecided && own->heap.list_for(size) != nullptr)
    own->reuse = scheduler().pick(2) == 0 ? Reuse::late : Reuse::at_once;
  if (own->reuse == Reuse::late) own->heap.list_for(size) = nullptr;
  return own->heap.allocate(size, alignment);
}

void mark_freed(void* block, std::uint32_t ordinal) {
  std::fill_n(freed + (programs.offset_of(block) / unit),
              (std::max(header_of(block).size, unit) + unit - 1) / unit, ordinal);
}

/// The C library's own allocations do not fail, nor do those of static constructors. In a test
/// framework's own work a failure would only end the program, so there it takes a second thread.
bool allocation_fails(const void* from) {
  const auto operator_new = number_of(Original<"_Znwm">::address());
  const Module* module = module_at(number_of(from));
  const bool is_programs =
      (module != nullptr && module->is_instrumented) || number_of(from) - operator_new < 128;
  return is_programs && execution.has_reached_main && (!has_framework || living_threads() > 1) &&
         happens(Fault::allocation);
}

void* allocate(std::size_t size, std::size_t alignment, const void* from = nullptr) {
  if (is_native) return __libc_memalign(alignment, size);
  const Mode caller = mode;
  const InMode in_runtime;
  if (caller == Mode::program && execution.options->faults != 0 && allocation_fails(from))
    return errno = ENOMEM, nullptr;
  const bool is_in_prefix = caller == Mode::runtime && of_prefixes.start != nullptr;
  of_prefixes.in_use += is_in_prefix ? 1 : 0;
  Heap& heap = is_in_prefix ? of_prefixes : caller == Mode::runtime ? ours : programs;
  const std::byte* old_top = heap.top;
  alignment = std::bit_ceil(std::clamp(alignment, unit, 2 * heap_bytes));
  std::byte* block = caller == Mode::program ? allocate_own(size, alignment) : nullptr;
  if (block == nullptr) block = heap.allocate(size, alignment);
  if (block == nullptr) errno = ENOMEM;
  if (block == nullptr || caller != Mode::program) return block;
  if (block < old_top) mark_freed(block, 0);
  // Otherwise a read of memory that was never written would see what an earlier run left there.
  std::memset(block, 0xBE,
              execution.options->report_leaks ? size : std::min<std::size_t>(size, 1 << 16));
  note_allocated(number_of(block), size, from);
  if (execution.story != nullptr || execution.options->report_leaks) {
    auto& blocks = of_execution<Blocks>();
    blocks.by_address[number_of(block)] = {size, ++blocks.allocations};
    if (execution.story != nullptr &&
        execution.story->lives_with_stacks.contains(blocks.allocations))
      execution.story->allocations[blocks.allocations] = {
          .thread = execution.self->id, .text = "", .thing = {}, .stack = current_stack()};
    note_numbered(is_allocation, blocks.allocations);
  }
  return block;
}

std::size_t size_of_block(void* block) {
  const bool is_ours = ours.holds(block) || programs.holds(block) || !is_native;
  return is_ours ? header_of(block).size : LOCKSTEP_ORIGINAL(malloc_usable_size)(block);
}

void deallocate(void* block, const void* caller) {
  if (is_native) return ours.holds(block) || programs.holds(block) ? void() : __libc_free(block);
  if (ours.holds(block)) return ours.keep_for_reuse(block);
  if (of_prefixes.holds(block)) return of_prefixes.release(block);
  if (block == nullptr || mode != Mode::program) return;
  const InMode in_runtime;
  constexpr unsigned kind = is_write | is_free;
  if (execution.options->has_newest_rules) step_if_racing(block, SIZE_MAX, kind, caller);
  if (const std::uint32_t earlier = freed_by(number_of(block))) {
    fail_after({{.kind = kind, .ordinal = earlier}, {.kind = kind}, number_of(block)},
               use_after_free, "memory is freed twice");
  }
  if (!programs.holds(block) || header_of(block).next_free != block) {
    fail(kernel::crash, name_of(execution.self->id) +
                            " frees memory that is not a block of the heap, or follows one that "
                            "was written past its end");
  }
  auto& blocks = of_execution<Blocks>();
  const std::uint32_t ordinal = ++blocks.frees;
  note_numbered(kind, ordinal);
  forget_accesses(number_of(block), header_of(block).size, kind, caller);
  mark_freed(block, ordinal);
  if (block < top_at_start) blocks.has_freed_early_block = true;

  if (OwnHeap* own = own_heap()) {
    if (living_threads() > 1) own->freed_sizes |= bit_of_size(header_of(block).size);
    if ((execution.options->precautions & reuses_blocks) != 0 ||
        blocks.in_atomics.contains(number_of(block)))
      return own->heap.keep_for_reuse(block);
  }
  if (blocks.reuse == Reuse::undecided && !scheduler().is_systematic())
    blocks.reuse = scheduler().pick(2) == 0 ? Reuse::late : Reuse::at_once;
  if (blocks.reuse == Reuse::at_once) return programs.keep_for_reuse(block);
  const auto bytes_in = [](void* one) { return header_of(one).size + sizeof(Header); };
  blocks.held_back.push_back(block);
  for (blocks.bytes_held_back += bytes_in(block);
       blocks.bytes_held_back > most_held_back && blocks.held_back.size() > 1;
       blocks.held_back.pop_front()) {
    blocks.bytes_held_back -= bytes_in(blocks.held_back.front());
    programs.keep_for_reuse(blocks.held_back.front());
  }
}

}  // namespace

Bytes mark_heap() {
  programs.allocate(0, unit);
  const Bytes in_use = heap_in_use();
  // So that a run's addresses do not depend on how much the libraries' constructors allocated.
  constexpr std::size_t boundary = std::size_t{1} << 20U;
  top_at_start = programs.top += boundary - (in_use.size() % boundary);
  freed = reinterpret_cast<std::uint32_t*>(
      map_memory(heap_base + (2 * heap_bytes), heap_bytes / unit * sizeof *freed));
  return in_use;
}

void put_heap_aside(Process& owner, Image& image) {
  const OwnBlocks& blocks = of_execution<Blocks>();
  owner.parts.get<BlocksAside>() = {blocks, programs};
  const auto add = [&](Bytes part) { add_to(image, part); };
  blocks.for_each_part(add);
  blocks.for_each_part_of_frees(add);
}

void take_heap_of(Process& owner) {
  OwnBlocks& blocks = of_execution<Blocks>();
  blocks.forget_frees();
  auto& aside = owner.parts.get<BlocksAside>();
  programs = aside.heap;
  blocks = std::move(static_cast<OwnBlocks&>(aside));
}

void begin_heap_of_prefix() {
  if (of_prefixes.top == nullptr) {
    of_prefixes.allocate(0, unit);
    of_prefixes.floor = of_prefixes.top;
  }
  of_prefixes.start = of_prefixes.top;
  of_prefixes.free_lists = {};
}

Bytes end_heap_of_prefix() {
  if (of_prefixes.start == nullptr) return {};
  return {std::exchange(of_prefixes.start, nullptr), of_prefixes.top};
}

std::function<void()> copy_heaps(Image& image) {
  const auto add = [&](Bytes part) { add_to(image, part); };
  of_execution<Blocks>().for_each_part(add);
  of_execution<Blocks>().for_each_part_of_frees(add);
  return [heap = programs, blocks = of_prefixes.in_use] {
    programs = heap;
    of_prefixes.in_use += blocks;
  };
}

bool has_block_outlived_its_prefix() { return of_prefixes.in_use != 0; }

void forget_heaps_of_prefixes() {
  if (std::exchange(of_prefixes.in_use, 0) != 0) of_prefixes.floor = of_prefixes.top;
  of_prefixes.top = of_prefixes.floor;
}

void note_in_atomic(std::uint64_t value) {
  // A lock-free structure may keep a tag in the top or the bottom bits.
  const std::uintptr_t address = value & ((std::uint64_t{1} << 48U) - unit);
  if (address - heap_base < heap_bytes) of_execution<Blocks>().in_atomics.insert(address);
}

bool could_get_others_blocks() {
  const auto& heaps = of_execution<Blocks>().own_heaps;
  return std::ranges::any_of(heaps, [&](const OwnHeap& one) {
    // The main thread allocates the state of each thread that it starts, and that thread frees it.
    return &one != heaps.data() && std::ranges::any_of(heaps, [&](const OwnHeap& other) {
      return &one != &other && (one.allocated_sizes & other.freed_sizes) != 0;
    });
  });
}

Bytes heap_in_use() {
  return {top_at_start != nullptr ? top_at_start : reinterpret_cast<std::byte*>(heap_base),
          programs.top};
}

const std::map<std::uintptr_t, Block>& blocks_of_run() { return of_execution<Blocks>().by_address; }

std::uint32_t life_of(const volatile void* address) {
  const auto& blocks = blocks_of_run();
  auto found = blocks.upper_bound(number_of(address));
  if (found == blocks.begin()) return 0;
  --found;
  return number_of(address) - found->first <= found->second.size ? found->second.ordinal : 0;
}

std::uint32_t freed_by(std::uintptr_t address) {
  return address - heap_base < heap_bytes ? freed[(address - heap_base) / unit] : 0;
}

}  // namespace lockstep::explore

using lockstep::explore::allocate, lockstep::explore::deallocate, lockstep::explore::size_of_block;

extern "C" {

void* malloc(std::size_t size) { return allocate(size, 0, __builtin_return_address(0)); }
void* memalign(std::size_t alignment, std::size_t size) {
  if (alignment <= (SIZE_MAX / 2) + 1) return allocate(size, alignment);
  errno = EINVAL;
  return nullptr;
}
void* aligned_alloc(std::size_t alignment, std::size_t size) { return memalign(alignment, size); }
void* valloc(std::size_t size) { return allocate(size, 4096); }
void* pvalloc(std::size_t size) { return memalign(4096, std::max(size, size + (-size % 4096))); }
void free(void* block) { deallocate(block, __builtin_return_address(0)); }
std::size_t malloc_usable_size(void* block) { return block != nullptr ? size_of_block(block) : 0; }

int posix_memalign(void** block, std::size_t alignment, std::size_t size) {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* made = allocate(size, alignment);
  if (made != nullptr) *block = made;
  return made != nullptr ? 0 : ENOMEM;
}

void* calloc(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  void* block = allocate(__builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes, 0,
                         __builtin_return_address(0));
  return block != nullptr ? std::memset(block, 0, bytes) : nullptr;
}

void* realloc(void* old, std::size_t size) {
  const bool only_frees = old != nullptr && size == 0;
  void* block = only_frees ? nullptr : allocate(size, 0, __builtin_return_address(0));
  if ((block == nullptr && !only_frees) || old == nullptr) return block;
  if (!only_frees) std::memcpy(block, old, std::min(size, size_of_block(old)));
  deallocate(old, __builtin_return_address(0));
  return block;
}
}

// This one is not exported. It keeps our allocations out of any that the program defines.
void* operator new(std::size_t size) {
  void* block = allocate(size, 0);
  return block != nullptr ? block : throw std::bad_alloc();
}

// The library's own would call `free`, and hide who the caller is.
// NOLINTBEGIN(misc-new-delete-overloads): its `operator new[]` calls our `malloc`
void operator delete(void* block) noexcept { deallocate(block, __builtin_return_address(0)); }
void operator delete[](void* block) noexcept { deallocate(block, __builtin_return_address(0)); }
void operator delete(void* block, std::size_t /*size*/) noexcept {
  deallocate(block, __builtin_return_address(0));
}
void operator delete[](void* block, std::size_t /*size*/) noexcept {
  deallocate(block, __builtin_return_address(0));
}
// NOLINTEND(misc-new-delete-overloads)
