// Where we keep things in the address space, and what else is in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lockstep::explore {

using Bytes = std::span<std::byte>;
inline constexpr std::size_t page_size = 4096;
/// Rounds a size or an address up.
inline std::size_t whole_pages(std::size_t bytes) { return bytes + (-bytes % page_size); }

// Each is at a fixed place, so that addresses are the same in every run and every process.
inline constexpr std::uintptr_t heap_base = 0x2000'0000'0000;
inline constexpr std::uintptr_t stacks_base = 0x3000'0000'0000;
inline constexpr std::uintptr_t storage_base = 0x3100'0000'0000;
inline constexpr std::uintptr_t shadow_base = 0x3200'0000'0000;
inline constexpr std::uintptr_t frame_sizes_base = 0x3F00'0000'0000;
inline constexpr std::uintptr_t mappings_base = 0x4000'0000'0000;
/// The upper half of the program's mappings is for those that it asks to be shared.
inline constexpr std::uintptr_t shared_base = 0x4800'0000'0000;
inline constexpr std::uintptr_t mappings_end = 0x5000'0000'0000;
inline constexpr unsigned address_bits = 47;

inline bool is_shared_memory(std::uintptr_t address) {
  return address - shared_base < mappings_end - shared_base;
}
inline Bytes bytes_between(std::uintptr_t start, std::uintptr_t end) {
  return {reinterpret_cast<std::byte*>(start), end - start};
}

inline constexpr std::size_t most_descriptors = std::size_t{1} << 20U;
/// Nothing is mapped there. To the race detector, eight bytes stand for each descriptor.
inline constexpr std::uintptr_t marks_base = mappings_base - (8 * most_descriptors);
inline std::optional<int> descriptor_marked_at(std::uintptr_t address) {
  if (address - marks_base >= 8 * most_descriptors) return std::nullopt;
  return static_cast<int>((address - marks_base) / 8);
}

/// Untouched pages cost nothing. Ends the process if it fails.
std::byte* map_memory(std::uintptr_t at, std::size_t bytes, bool is_usable = true);

struct Mapping {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  int protection = 0;
  bool is_private_and_anonymous = false;
  bool is_shared = false;
};
/// As Linux has them now.
std::vector<Mapping> list_mappings();

}  // namespace lockstep::explore
