#include "explore/memory/shadow.hpp"

#include <sys/mman.h>

#include <map>

namespace lockstep::explore {
namespace {

constexpr std::uintptr_t first_chunk = shadow_base + (shadow_chunks * sizeof(void*));
constinit std::uintptr_t next_chunk = first_chunk;

/// The chunks of private memory, each with an address that it is for.
using Shadow = std::vector<std::pair<std::uintptr_t, ShadowChunk*>>;
constinit std::size_t shadow_in_use = 0;

Shadow& shadow_numbered(std::size_t number) {
  static auto* const shadows = new std::map<std::size_t, Shadow>();
  return (*shadows)[number];
}

}  // namespace

void make_shadow() {
  const std::size_t bytes = first_chunk - shadow_base;
  madvise(map_memory(shadow_base, bytes), bytes, MADV_NOHUGEPAGE);
}

ShadowChunk& add_chunk(std::uintptr_t address) {
  std::byte* chunk = map_memory(next_chunk, sizeof(ShadowChunk));
  next_chunk += sizeof(ShadowChunk);
  // Most programs use a few pages of each chunk. One that uses many has a large heap.
  const bool is_far_in_heap = address >= heap_base + ShadowChunk::bytes && address < stacks_base;
  madvise(chunk, sizeof(ShadowChunk), is_far_in_heap ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  chunk_at(address) = reinterpret_cast<ShadowChunk*>(chunk);
  if (!is_shared_memory(address))
    shadow_numbered(shadow_in_use).emplace_back(address, chunk_at(address));
  return *chunk_at(address);
}

void use_shadow(std::size_t number) {
  if (number == shadow_in_use) return;
  for (const auto& [address, chunk] : shadow_numbered(shadow_in_use)) chunk_at(address) = nullptr;
  for (const auto& [address, chunk] : shadow_numbered(number)) chunk_at(address) = chunk;
  shadow_in_use = number;
}

void begin_shadow_run() {
  use_shadow(0);
  if (is_time_used_up()) {
    madvise(reinterpret_cast<void*>(first_chunk), next_chunk - first_chunk, MADV_DONTNEED);
    madvise(reinterpret_cast<void*>(stacks_base), storage_base - stacks_base, MADV_DONTNEED);
    latest_time = 0;
  }
  execution.start_time = latest_time;
}

}  // namespace lockstep::explore
