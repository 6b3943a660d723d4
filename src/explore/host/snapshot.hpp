// Gives each run the memory that the process had when its libraries had been loaded.
#pragma once

#include <cstddef>
#include <cstdint>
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

/// Untouched pages cost nothing. Ends the process if it fails.
std::byte* map_memory(std::uintptr_t at, std::size_t bytes, bool is_usable = true);

/// Saves the variables of every module and of the loader, the heap, what libraries have mapped, and
/// the environment.
void take_snapshot();
void restore_snapshot();
const std::vector<Bytes>& saved_regions();

std::uint64_t hash_of(std::uint64_t hash, Bytes bytes);
/// Of the saved regions and the heap, as they are now.
std::uint64_t hash_of_memory();

}  // namespace lockstep::explore
