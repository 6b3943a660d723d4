#include "explore/host/snapshot.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "engine/kernel/random.hpp"
#include "explore/host/mode.hpp"
#include "explore/host/modules.hpp"
#include "explore/host/placement.hpp"
#include "explore/host/real_call.hpp"
#include "explore/host/thread_slots.hpp"
#include "explore/host/touched_pages.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::explore {
namespace {

struct Snapshot {
  std::vector<Bytes> regions;
  Image copies;  ///< Of the regions, except for pages that have never been touched.
};
constinit Snapshot* saved = nullptr;

void add_copy_of_zeros(Bytes place) {
  if (!place.empty()) saved->copies.push_back({place.data(), std::vector<std::byte>(place.size())});
}

/// No file is behind the whole pages from `anonymous_from` on.
void save(std::uintptr_t start, std::uintptr_t end, std::uintptr_t anonymous_from = 0) {
  if (start >= end) return;
  saved->regions.push_back(bytes_between(start, end));
  const std::uintptr_t first_page = whole_pages(anonymous_from);
  const std::uintptr_t end_of_pages = end - (end % page_size);
  // Copying less costs less than the system call with which each run would ask about it.
  constexpr std::size_t least_to_watch = std::size_t{256} << 10U;
  if (first_page < start || first_page + least_to_watch > end_of_pages)
    return add_copy_of_zeros(bytes_between(start, end));
  add_copy_of_zeros(bytes_between(start, first_page));
  watch_for_touches(bytes_between(first_page, end_of_pages));
  add_copy_of_zeros(bytes_between(end_of_pages, end));
}

void save_anonymous(std::uintptr_t start, std::uintptr_t end) { save(start, end, start); }

/// A page that has not been touched holds nothing that `malloc` promises. Most such pages are the
/// C++ library's reserve for exceptions.
void save_heap(Bytes heap) {
  saved->regions.push_back(heap);
  const Bytes pages{heap.data(), whole_pages(heap.size())};
  std::ranges::for_each(touched_pages(pages), add_copy_of_zeros);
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
    if (module.name().starts_with("ld-linux")) end = whole_pages(end);
    save(std::max(start, read_only_until), end, start + segment.p_filesz);
  }
}

/// The pages that are in no module. They hold the loader's records, so putting them back also
/// undoes a `dlopen`.
void save_mappings() {
  const Bytes own_storage = ThreadSlot::runtime_storage();
  for (const auto [start, end, protection, is_private_and_anonymous, is_shared] : list_mappings()) {
    if (protection != (PROT_READ | PROT_WRITE) || !is_private_and_anonymous ||
        (start >= heap_base && start < mappings_base))
      continue;
    for (std::uintptr_t from = start; from < end;) {
      while (from < end && module_at(from) != nullptr) from += page_size;
      std::uintptr_t to = from;
      while (to < end && module_at(to) == nullptr) to += page_size;
      save_anonymous(from, std::min(to, number_of(own_storage.data())));
      save_anonymous(std::max(from, number_of(own_storage.data() + own_storage.size())), to);
      from = to;
    }
  }
}

/// A run must not write to a file that a library's constructor has mapped.
void make_shared_mappings_private() {
  for (const Mapping& region : list_mappings()) {
    if (!region.is_shared || region.protection != (PROT_READ | PROT_WRITE)) continue;
    const Bytes place = bytes_between(region.start, region.end);
    Image contents;
    add_to(contents, place);
    real_call(SYS_mmap, region.start, place.size(), region.protection,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    put_back(contents);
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

void add_to(Image& image, Bytes place) {
  image.push_back({place.data(), {place.begin(), place.end()}});
}

void put_back(const Image& image) {
  for (const Copy& copy : image) std::memcpy(copy.at, copy.bytes.data(), copy.bytes.size());
}

void take_snapshot(Bytes heap) {
  saved = new Snapshot();
  save_heap(heap);
  for (const Module& module : modules()) {
    // A program may use the C++ library through us, without naming it.
    if (!module.serves_only_us || module.is_system || module.name().starts_with("libstdc++"))
      save_variables(module);
  }
  make_shared_mappings_private();
  save_mappings();
  save_environment();
  std::ranges::for_each(newly_touched_pages(), add_copy_of_zeros);
  // Last, since reading a file has changed the C library's list of them.
  for (Copy& copy : saved->copies) std::copy_n(copy.at, copy.bytes.size(), copy.bytes.data());
}

void restore_snapshot() {
  std::ranges::for_each(newly_touched_pages(), add_copy_of_zeros);
  put_back(saved->copies);
}

void add_saved_regions_to(Image& image) {
  std::ranges::for_each(newly_touched_pages(), add_copy_of_zeros);
  for (const Copy& copy : saved->copies) add_to(image, {copy.at, copy.bytes.size()});
}

const std::vector<Bytes>& saved_regions() { return saved->regions; }

std::uint64_t hash_of(std::uint64_t hash, Bytes bytes) {
  return kernel::mix(hash, std::hash<std::string_view>()(
                               {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

}  // namespace lockstep::explore
