// The program's memory: its heap, the check of each access, its atomics, and putting it all back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "explore/runtime.hpp"

namespace lockstep::explore {

/// At a fixed place, so that addresses are the same in every run and every process.
inline constexpr std::uintptr_t heap_base = 0x2000'0000'0000;
inline constexpr std::uintptr_t stacks_base = 0x3000'0000'0000;

/// Untouched pages cost nothing. `at` may be 0. Ends the process if it fails.
std::byte* map_memory(std::uintptr_t at, std::size_t bytes);

// heap.cpp

/// Returns the part that is in use, which is what `reset_heap` goes back to.
std::span<std::byte> mark_heap();
void reset_heap();
/// The number of the access that freed this memory, or 0.
std::uint32_t freed_by(std::uintptr_t address);

// snapshot.cpp

/// Saves the variables of the program and of its libraries, and the heap.
void take_snapshot();
void restore_snapshot();
bool is_in_executable(std::uintptr_t address);
std::uintptr_t executable_base();
bool executable_has_text(std::string_view text);
/// Runs the executable's own static constructors.
void construct_statics(int argc, char** argv);

// races.cpp

enum Access : std::uint8_t { plain_read = 0, is_write = 1, is_atomic = 2, is_free = 4 };

/// Fails the run on a data race or a use after free. `place` is the caller's address.
void check_access(const volatile void* address, std::size_t size, unsigned kind, const void* place);
/// For memory that now holds something new. With `as_free`, that must not race with its last uses.
void forget_accesses(const void* address, std::size_t size, bool as_free);
/// Counts an access, and keeps its stack if it is the earlier one of the failure that is shown.
std::uint32_t number_access(const char* what, const void* address);
[[noreturn]] void fail_after(std::uint32_t earlier_access, std::string_view kind,
                             std::string message, const char* what, const void* address);

// atomics.cpp

/// A plain write has replaced the atomic here, if there was one.
void forget_atomic(const void* address);
/// What the system does with a futex word: it reads the newest value.
std::uint32_t read_futex(const std::uint32_t* word);
void store_release(std::uint8_t* byte, std::uint8_t value);

}  // namespace lockstep::explore
