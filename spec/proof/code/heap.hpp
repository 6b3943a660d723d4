// A small heap that can be copied with a stack. While it is in use, `malloc` and `free` go to it,
// and so do `new` and exceptions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace lockstep::proof::code {

struct Heap {
  using Block = std::array<std::byte, 320>;

  alignas(std::max_align_t) std::array<Block, 16> blocks{};  ///< A free one is all zeros.
  std::uint16_t used = 0;                                    ///< A bit for each block.
  bool is_in_use = false;
};

/// Null until a search sets it.
extern Heap* heap;

}  // namespace lockstep::proof::code
