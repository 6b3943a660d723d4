#include "explore/memory/mappings.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <climits>
#include <ranges>

#include "explore/execution/rules.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/memory/races.hpp"

namespace lockstep::explore {
namespace {

constexpr std::uintptr_t mappings_end = 0x5000'0000'0000;

struct Mappings {
  Mappings() = default;
  Mappings(Mappings&&) = delete;
  ~Mappings() {
    for (const Mapping& region : std::views::reverse(protected_before))
      real_call(SYS_mprotect, region.start, region.end - region.start, region.protection);
    if (top != mappings_base) real_call(SYS_munmap, mappings_base, top - mappings_base);
    for (const Mapping& region : chosen_by_program)
      real_call(SYS_munmap, region.start, region.end - region.start);
  }

  /// No address is given out twice in a run, so a use after `munmap` is a crash.
  std::uintptr_t top = mappings_base;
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
         std::ranges::any_of(of_process<Mappings>().chosen_by_program, holds);
}

/// 0 if there is no room. A page is left between mappings, so that an overrun is a crash too.
std::uintptr_t take_addresses(std::size_t bytes) {
  std::uintptr_t& top = of_process<Mappings>().top;
  if (bytes >= mappings_end - top - (2 * page_size)) return 0;
  return std::exchange(top, top + whole_pages(bytes) + page_size);
}

void end_life(std::uintptr_t start, std::size_t bytes) {
  if (start % page_size != 0) return;
  ++execution.unmappings;
  forget_accesses(start, whole_pages(bytes), is_write | is_free);
}

long map(const Call& given) {
  Call call = given;
  const auto wanted = call.get<std::uintptr_t>(0);
  const auto bytes = call.get<std::size_t>(1);
  const auto flags = call.get<int>(3);
  if ((flags & MAP_ANONYMOUS) == 0) call.arguments[4] = real_descriptor(call.get<int>(4));
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)) == 0) {
    call.arguments[0] = as_argument(take_addresses(bytes));
    // With no room, Linux is asked for more than it has, so that it chooses the error.
    call.arguments[0] != 0 ? call.arguments[3] |= MAP_FIXED : call.arguments[1] = LONG_MAX / 2;
    return real_call(call);
  }
  if (is_of_this_run(wanted, bytes)) {
    if ((flags & MAP_FIXED) != 0) end_life(wanted, bytes);
    std::uintptr_t& top = of_process<Mappings>().top;
    if (wanted >= mappings_base && wanted < mappings_end)
      top = std::max(top, whole_pages(wanted + bytes));
    return real_call(call);
  }
  if ((flags & MAP_FIXED) != 0) call.arguments[3] = (flags & ~MAP_FIXED) | MAP_FIXED_NOREPLACE;
  const long result = real_call(call);
  if (result == -EEXIST && (flags & MAP_FIXED) != 0) refuse("mmap over memory from before the run");
  const auto start = static_cast<std::uintptr_t>(result);
  if (result >= 0)
    of_process<Mappings>().chosen_by_program.push_back({start, start + whole_pages(bytes), 0});
  return result;
}

long unmap(const Call& call) {
  const auto start = call.get<std::uintptr_t>(0);
  const auto bytes = call.get<std::size_t>(1);
  if (start % page_size != 0 || bytes == 0) return -EINVAL;
  if (!is_of_this_run(start, bytes)) return 0;  // The next run needs it.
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
  if (whole_pages(bytes) <= whole_pages(old_bytes)) {
    end_life(start + whole_pages(bytes), whole_pages(old_bytes) - whole_pages(bytes));
    return real_call(call);
  }
  const std::uintptr_t to = flags != 0 ? take_addresses(bytes) : 0;
  if (to == 0) return -ENOMEM;
  end_life(start, old_bytes);
  return real_call(SYS_mremap, start, old_bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

long protect(const Call& call) {
  const auto start = call.get<std::uintptr_t>(0);
  const auto bytes = call.get<std::size_t>(1);
  ++execution.unmappings;
  if (!is_of_this_run(start, bytes)) {
    for (const Mapping& region : regions_between(start, start + whole_pages(bytes)))
      of_process<Mappings>().protected_before.push_back(region);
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
  const auto& all = of_process<Mappings>();
  if (all.top == mappings_base && all.chosen_by_program.empty()) return readable;
  for (const Mapping& region : regions_between(0, UINTPTR_MAX)) {
    if ((region.protection & PROT_WRITE) != 0 &&
        is_of_this_run(region.start, region.end - region.start))
      readable.emplace_back(reinterpret_cast<std::byte*>(region.start), region.end - region.start);
  }
  return readable;
}

}  // namespace lockstep::explore
