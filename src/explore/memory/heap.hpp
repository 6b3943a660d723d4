// `malloc` for the whole process. The program's heap is emptied before each run, and ours is not.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "explore/host/snapshot.hpp"

namespace lockstep::explore {

struct Process;

/// Returns the part that is in use, which each run begins with.
Bytes mark_heap();
Bytes heap_in_use();
/// Call for what an atomic is given in a systematic run. A block whose address has been in one may
/// be used again at once in any pass of the search, by the thread that frees it.
void note_in_atomic(std::uint64_t value);

/// Whether, in this systematic run, a thread has allocated a block of a size that another has
/// freed.
bool could_get_others_blocks();

/// Gives `owner` a copy of the running process's heap, whose contents go to `image`.
void put_heap_aside(Process& owner, Image& image);
/// Call before that image is put back.
void take_heap_of(Process& owner);

// For search/prefix.hpp. Our allocations between these two calls are in the bytes that the second
// gives.
void begin_heap_of_prefix();
Bytes end_heap_of_prefix();
/// Adds the program's heap to `image`. Call what this gives whenever that image is put back.
std::function<void()> copy_heaps(Image& image);
/// Call between runs. If so, putting a prefix back would overwrite a block that is in use.
bool has_block_outlived_its_prefix();
void forget_heaps_of_prefixes();

/// Which free of the run freed this memory, or 0.
std::uint32_t freed_by(std::uintptr_t address);

struct Block {
  std::size_t size;
  std::uint32_t ordinal;  ///< Which allocation of the run made it.
};
/// By address, freed ones too. They are listed only in a run that is shown or looks for leaks.
const std::map<std::uintptr_t, Block>& blocks_of_run();

/// Call at the end of a run. Fails it if no pointer leads to a block that was never freed.
void check_for_leaks(bool main_has_returned);

}  // namespace lockstep::explore
