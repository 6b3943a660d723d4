// What a program tells ThreadSanitizer about itself.
#pragma once

#include <cstdint>

namespace lockstep::explore {

/// Whether it has said that races on this byte are harmless.
bool is_benign(std::uintptr_t address);

/// Orders what this thread has done before what follows a later `acquire_at`. Outside the program's
/// own code, they do nothing.
void release_at(const volatile void* address);
void acquire_at(const volatile void* address);

}  // namespace lockstep::explore
