#include "explore/process/snapshot.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "explore/memory/heap.hpp"
#include "explore/process/modules.hpp"
#include "explore/process/placement.hpp"
#include "explore/process/system_calls.hpp"
#include "explore/process/thread_slots.hpp"

namespace lockstep::explore {
namespace {

struct Saved {
  std::byte* at;
  std::vector<std::byte> bytes;
};

constinit std::vector<Saved>* saved = nullptr;
constexpr std::size_t page_size = 4096;

void save(std::uintptr_t start, std::uintptr_t end) {
  if (start < end)
    saved->push_back({reinterpret_cast<std::byte*>(start), std::vector<std::byte>(end - start)});
}

void save_variables(const Module& module) {
  std::uintptr_t read_only_until = 0;
  for (const auto& segment : module.segments) {
    if (segment.p_type == PT_GNU_RELRO)
      read_only_until = module.base + segment.p_vaddr + segment.p_memsz;
  }
  for (const auto& segment : module.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const std::uintptr_t start = module.base + segment.p_vaddr;
    std::uintptr_t end = start + segment.p_memsz;
    // The loader keeps its first records in the rest of its last page.
    if (module.name().starts_with("ld-linux")) end += -end % page_size;
    save(std::max(start, read_only_until), end);
  }
}

/// The pages that are in no module. They hold the loader's records, so putting them back also
/// undoes a `dlopen`.
void save_mappings() {
  std::ifstream maps("/proc/self/maps");
  const Bytes own_storage = ThreadSlot::runtime_storage();
  for (std::string line; std::getline(maps, line);) {
    std::istringstream words(line);
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::string access;
    std::string ignored;
    std::string name;
    words >> std::hex >> start >> dash >> end >> access >> ignored >> ignored >> ignored >> name;
    if (access != "rw-p" || !name.empty() || (start >= heap_base && start < mappings_base))
      continue;
    for (std::uintptr_t from = start; from < end;) {
      while (from < end && module_at(from) != nullptr) from += page_size;
      std::uintptr_t to = from;
      while (to < end && module_at(to) == nullptr) to += page_size;
      save(from, std::min(to, number_of(own_storage.data())));
      save(std::max(from, number_of(own_storage.data() + own_storage.size())), to);
      from = to;
    }
  }
}

/// `setenv` changes the first array in place, and a program may write in the strings.
void save_environment() {
  char** end = environ;
  std::uintptr_t first = 0;
  std::uintptr_t last = 0;
  for (; end != nullptr && *end != nullptr; ++end) {
    if (number_of(*end) != last) save(std::exchange(first, number_of(*end)), last);
    last = number_of(*end) + std::strlen(*end) + 1;
  }
  save(first, last);
  save(number_of(environ), number_of(end));
}

}  // namespace

std::byte* map_memory(std::uintptr_t at, std::size_t bytes, bool is_usable) {
  // Not through the C library, which another sanitizer's runtime may have replaced.
  const long memory =
      real_call(SYS_mmap, at, bytes, is_usable ? PROT_READ | PROT_WRITE : PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  if (memory < 0) give_up(3, "cannot reserve address space; is there a limit on it?");
  return reinterpret_cast<std::byte*>(memory);
}

void take_snapshot() {
  saved = new std::vector<Saved>();
  const Bytes heap = mark_heap();
  save(number_of(heap.data()), number_of(heap.data() + heap.size()));
  for (const Module& module : modules()) {
    // A program may use the C++ library through us, without naming it.
    if (!module.serves_only_us || module.is_system || module.name().starts_with("libstdc++"))
      save_variables(module);
  }
  save_mappings();
  save_environment();
  // Last, since reading a file has changed the C library's list of them.
  for (Saved& region : *saved) std::copy_n(region.at, region.bytes.size(), region.bytes.data());
}

void restore_snapshot() {
  for (const Saved& region : *saved)
    std::memcpy(region.at, region.bytes.data(), region.bytes.size());
  reset_heap();
}

std::vector<Bytes> saved_regions() {
  std::vector<Bytes> regions;
  for (const Saved& region : *saved) regions.emplace_back(region.at, region.bytes.size());
  return regions;
}

std::uint64_t hash_of(std::uint64_t hash, Bytes bytes) {
  return kernel::mix(hash, std::hash<std::string_view>()(
                               {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

std::uint64_t hash_of_memory() {
  std::uint64_t hash = hash_of(0, heap_in_use());
  for (const Bytes region : saved_regions()) hash = hash_of(hash, region);
  for (std::size_t slot = 0; slot < std::min(run.threads, most_live_threads); ++slot)
    hash = hash_of(hash, ThreadSlot::at(slot).variables());
  return hash;
}

}  // namespace lockstep::explore
