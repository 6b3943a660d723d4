#include "explore/memory/mappings.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <ranges>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/memory/machine_code.hpp"
#include "explore/memory/races.hpp"

namespace lockstep::explore {
namespace {

/// A shared mapping of a file.
struct FileMapping {
  Mapping place;
  std::pair<dev_t, ino_t> file;
  std::size_t offset;
};

struct Mappings {
  Mappings() = default;
  Mappings(Mappings&&) = delete;
  ~Mappings() {
    for (const Mapping& region : std::views::reverse(protected_before))
      real_call(SYS_mprotect, region.start, region.end - region.start, region.protection);
    if (top != mappings_base) real_call(SYS_munmap, mappings_base, top - mappings_base);
    if (top_of_shared != shared_base)
      real_call(SYS_munmap, shared_base, top_of_shared - shared_base);
    for (const Mapping& region : chosen_by_program)
      real_call(SYS_munmap, region.start, region.end - region.start);
  }

  /// No address is given out twice in a run, so a use after `munmap` is a crash.
  std::uintptr_t top = mappings_base;
  std::uintptr_t top_of_shared = shared_base;
  /// Those two at the latest fork. Several processes may have what lies below them.
  std::uintptr_t top_at_fork = mappings_base, top_of_shared_at_fork = shared_base;
  std::vector<FileMapping> of_files;
  std::vector<Mapping> chosen_by_program;
  std::vector<Mapping> protected_before;  ///< Memory that outlives the run, as it was.
};

/// The part of each of the process's mappings that lies between these addresses.
std::vector<Mapping> regions_between(std::uintptr_t first, std::uintptr_t last) {
  std::vector<Mapping> regions;
  for (Mapping region : list_mappings()) {
    region.start = std::max(region.start, first);
    region.end = std::min(region.end, last);
    if (region.start < region.end) regions.push_back(region);
  }
  return regions;
}

bool is_of_this_run(std::uintptr_t start, std::size_t bytes) {
  const auto holds = [&](const Mapping& region) {
    return start >= region.start && start <= region.end && bytes <= region.end - start;
  };
  return holds({mappings_base, mappings_end, 0}) ||
         std::ranges::any_of(of_execution<Mappings>().chosen_by_program, holds);
}

/// 0 if there is no room. A page is left between mappings, so that an overrun is a crash too.
std::uintptr_t take_addresses(std::size_t bytes, bool is_shared) {
  auto& all = of_execution<Mappings>();
  std::uintptr_t& top = is_shared ? all.top_of_shared : all.top;
  if (bytes >= (is_shared ? mappings_end : shared_base) - top - (2 * page_size)) return 0;
  return std::exchange(top, top + whole_pages(bytes) + page_size);
}

/// Whether another process may have it too. There is one real mapping for all of them.
bool is_inherited(std::uintptr_t start) {
  const auto& all = of_execution<Mappings>();
  const bool is_later = is_shared_memory(start) ? start >= all.top_of_shared_at_fork
                                                : start >= all.top_at_fork && start < shared_base;
  return !is_later && std::ranges::any_of(all_processes(), [](const Process& one) {
    return !one.has_ended && &one != execution.process;
  });
}

void refuse_if_inherited(const Call& call) {
  if (is_inherited(call.get<std::uintptr_t>(0)))
    refuse(call.name() + " of memory that a parent and its child both have");
}

std::pair<dev_t, ino_t> identity_of(long file) {
  struct stat about{};
  real_call(SYS_fstat, file, &about);
  return {about.st_dev, about.st_ino};
}

void end_life(std::uintptr_t start, std::size_t bytes) {
  if (start % page_size != 0) return;
  ++execution.unmappings;
  forget_accesses(start, whole_pages(bytes), is_write | is_free);
  for (FileMapping& mapping : of_execution<Mappings>().of_files) {
    // It stays in the list, since its addresses still name the objects in those bytes.
    if (mapping.place.start < start + bytes && start < mapping.place.end)
      mapping.place.protection = PROT_NONE;
  }
}

long map(const Call& given) {
  Call call = given;
  const auto wanted = call.get<std::uintptr_t>(0);
  const auto bytes = call.get<std::size_t>(1);
  const auto flags = call.get<int>(3);
  const bool is_shared = (flags & MAP_SHARED) != 0;
  const bool is_of_file = (flags & MAP_ANONYMOUS) == 0;
  if (is_of_file) call.arguments[4] = real_descriptor(call.get<int>(4));
  if (is_of_file && (call.get<int>(2) & PROT_EXEC) != 0) note_new_code();
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)) == 0) {
    call.arguments[0] = as_argument(take_addresses(bytes, is_shared));
    // With no room, Linux is asked for more than it has, so that it chooses the error.
    call.arguments[0] != 0 ? call.arguments[3] |= MAP_FIXED : call.arguments[1] = LONG_MAX / 2;
    const long result = real_call(call);
    const auto start = static_cast<std::uintptr_t>(result);
    if (result >= 0 && is_shared && is_of_file) {
      of_execution<Mappings>().of_files.push_back(
          {{start, start + whole_pages(bytes), call.get<int>(2)},
           identity_of(call.arguments[4]),
           call.get<std::size_t>(5)});
    }
    return result;
  }
  if (is_of_this_run(wanted, bytes)) {
    if ((flags & MAP_FIXED) != 0) refuse_if_inherited(call), end_life(wanted, bytes);
    auto& all = of_execution<Mappings>();
    std::uintptr_t& top = is_shared_memory(wanted) ? all.top_of_shared : all.top;
    if (wanted >= mappings_base && wanted < mappings_end)
      top = std::max(top, whole_pages(wanted + bytes));
    return real_call(call);
  }
  if ((flags & MAP_FIXED) != 0) call.arguments[3] = (flags & ~MAP_FIXED) | MAP_FIXED_NOREPLACE;
  const long result = real_call(call);
  if (result == -EEXIST && (flags & MAP_FIXED) != 0) refuse("mmap over memory from before the run");
  const auto start = static_cast<std::uintptr_t>(result);
  if (result >= 0)
    of_execution<Mappings>().chosen_by_program.push_back({start, start + whole_pages(bytes), 0});
  return result;
}

long unmap(const Call& call) {
  const auto start = call.get<std::uintptr_t>(0);
  const auto bytes = call.get<std::size_t>(1);
  if (start % page_size != 0 || bytes == 0) return -EINVAL;
  // The next run needs it, or another process.
  if (!is_of_this_run(start, bytes) || is_inherited(start)) return 0;
  end_life(start, bytes);
  return real_call(call);
}

long remap(const Call& call) {
  const auto start = call.get<std::uintptr_t>(0);
  const auto old_bytes = call.get<std::size_t>(1);
  const auto bytes = call.get<std::size_t>(2);
  const auto flags = call.get<int>(3);
  if (!is_of_this_run(start, old_bytes) || (flags & ~MREMAP_MAYMOVE) != 0)
    refuse("this use of mremap");
  refuse_if_inherited(call);
  if (whole_pages(bytes) <= whole_pages(old_bytes)) {
    end_life(start + whole_pages(bytes), whole_pages(old_bytes) - whole_pages(bytes));
    return real_call(call);
  }
  const std::uintptr_t to = flags != 0 ? take_addresses(bytes, is_shared_memory(start)) : 0;
  if (to == 0) return -ENOMEM;
  end_life(start, old_bytes);
  return real_call(SYS_mremap, start, old_bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

long protect(const Call& call) {
  const auto start = call.get<std::uintptr_t>(0);
  const auto bytes = call.get<std::size_t>(1);
  refuse_if_inherited(call);
  watch_new_code();
  ++execution.unmappings;
  if (!is_of_this_run(start, bytes)) {
    for (const Mapping& region : regions_between(start, start + whole_pages(bytes)))
      of_execution<Mappings>().protected_before.push_back(region);
  }
  return real_call(call);
}

long advise(const Call& call) {
  // Any other advice changes only speed, or what a child process gets.
  const auto advice = call.get<int>(2);
  const bool discards = advice == MADV_DONTNEED || advice == MADV_REMOVE;
  return discards ? real_call(call) : call.get<std::uintptr_t>(0) % page_size != 0 ? -EINVAL : 0;
}

}  // namespace

Rules mapping_rules() {
  return {
      that_use(Uses::process_tables, {{SYS_mmap, map}, {SYS_munmap, unmap}, {SYS_mremap, remap}}),
      that_use(Uses::settings, {{SYS_mprotect, protect}, {SYS_madvise, advise}}),
      that_use(Uses::nothing_shared, {{SYS_msync, real_call},
                                      {SYS_mincore, real_call},
                                      {SYS_mlock, always<0>},
                                      {SYS_munlock, always<0>},
                                      {SYS_mlockall, always<0>},
                                      {SYS_munlockall, always<0>}})};
}

std::vector<Bytes> readable_mappings() {
  std::vector<Bytes> readable;
  const auto& all = of_execution<Mappings>();
  if (all.top == mappings_base && all.top_of_shared == shared_base && all.chosen_by_program.empty())
    return readable;
  for (const Mapping& region : regions_between(0, UINTPTR_MAX)) {
    if ((region.protection & PROT_WRITE) != 0 &&
        is_of_this_run(region.start, region.end - region.start))
      readable.emplace_back(reinterpret_cast<std::byte*>(region.start), region.end - region.start);
  }
  return readable;
}

std::vector<Bytes> note_fork() {
  auto& all = of_execution<Mappings>();
  all.top_at_fork = all.top;
  all.top_of_shared_at_fork = all.top_of_shared;
  std::vector<Bytes> own;
  if (all.top == mappings_base && all.chosen_by_program.empty()) return own;
  for (const Mapping& region : list_mappings()) {
    if ((region.protection & PROT_WRITE) == 0 ||
        !is_of_this_run(region.start, region.end - region.start))
      continue;
    if (region.is_shared != is_shared_memory(region.start))
      refuse("a fork with shared memory at an address that the program chose");
    if (!region.is_shared) own.push_back(bytes_between(region.start, region.end));
  }
  return own;
}

void move_mappings(int from, int to) {
  const auto file = identity_of(from);
  for (FileMapping& mapping : of_execution<Mappings>().of_files) {
    if (mapping.file != file) continue;
    mapping.file = identity_of(to);
    const Mapping& place = mapping.place;
    if (place.protection == PROT_NONE) continue;
    real_call(SYS_mmap, place.start, place.end - place.start, place.protection,
              MAP_SHARED | MAP_FIXED, to, mapping.offset);
  }
}

std::uintptr_t first_address_of_shared(std::uintptr_t address) {
  const auto& all = of_execution<Mappings>().of_files;
  const auto holds = [](const FileMapping& one, std::size_t offset) {
    return offset < one.place.end - one.place.start;
  };
  const auto own = std::ranges::find_if(
      all, [&](const FileMapping& one) { return holds(one, address - one.place.start); });
  if (own == all.end()) return address;
  const std::size_t in_file = own->offset + address - own->place.start;
  const auto first = std::ranges::find_if(all, [&](const FileMapping& one) {
    return one.file == own->file && holds(one, in_file - one.offset);
  });
  return first->place.start + in_file - first->offset;
}

}  // namespace lockstep::explore
