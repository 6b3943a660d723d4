// Atomics and fences, under RC11. docs/explore-model.md says what that allows.
#pragma once

#include <cstdint>

#include "explore/execution/objects.hpp"
#include "explore/host/instructions.hpp"

namespace lockstep::explore {

/// What steps on the atomic at this address are taken on.
Object& object_of_atomic(const void* address);
/// What steps on a futex word are taken on: the same as for the atomic that holds it.
Object& object_of_futex(const std::uint32_t* word);
/// What the system does with that word: it reads the newest value.
std::uint32_t read_futex(const std::uint32_t* word);
/// Returns the old value.
std::uint32_t update_futex(std::uint32_t* word,
                           const std::function<std::uint32_t(std::uint32_t)>& change);

/// Takes the step of an instruction that is about to run, and leaves memory for it to change.
void expect_locked_update(const LockedUpdate& update);
void full_fence();
/// For when unseen code may have ordered this thread after any other. No later load of its own then
/// misses a store that has been made.
void see_all_stores();

// For the flags of one-time initialisation, which the program itself reads with an acquire load.
void store_release(std::uint8_t* flag, std::uint8_t value);
void store_release(std::uint64_t* flag, std::uint64_t value);

}  // namespace lockstep::explore
