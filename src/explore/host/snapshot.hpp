// Gives each run the memory that the process had when its libraries had been loaded.
#pragma once

#include <cstdint>
#include <vector>

#include "explore/host/address_space.hpp"

namespace lockstep::explore {

struct Copy {
  std::byte* at;
  std::vector<std::byte> bytes;
};
/// What some memory held at one time.
using Image = std::vector<Copy>;
void add_to(Image& image, Bytes place);
void put_back(const Image& image);

/// Saves the variables of every module and of the loader, the heap, what libraries have mapped, and
/// the environment.
void take_snapshot(Bytes heap);
void restore_snapshot();
const std::vector<Bytes>& saved_regions();
/// As they are now, less the pages that have never been touched.
void add_saved_regions_to(Image& image);

std::uint64_t hash_of(std::uint64_t hash, Bytes bytes);

}  // namespace lockstep::explore
