#include "explore/host/touched_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <unordered_set>

#include "explore/host/mode.hpp"
#include "explore/host/real_call.hpp"

namespace lockstep::explore {
namespace {

struct TouchWatch {
  std::vector<Bytes> watched;
  std::unordered_set<const std::byte*> reported;
};
constinit TouchWatch* touch_watch = nullptr;
constinit long faults_at_last_look = 0;

/// A first touch is a page fault, also when a system call makes it, and their number costs far less
/// to read than the page map. It stays 0 in a sandbox that does not count them.
bool may_have_had_page_fault() {
  rusage usage{};
  real_call(SYS_getrusage, RUSAGE_THREAD, &usage);
  const long faults = usage.ru_minflt + usage.ru_majflt;
  return std::exchange(faults_at_last_look, faults) != faults || faults == 0;
}

}  // namespace

std::vector<Bytes> touched_pages(Bytes pages) {
  constexpr std::uint64_t in_memory_or_swap = std::uint64_t{3} << 62U;  // See proc_pid_pagemap(5).
  // An entry that cannot be read keeps this value.
  std::vector<std::uint64_t> entries(pages.size() / page_size, in_memory_or_swap);
  const long page_map = real_call(SYS_open, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  real_call(SYS_pread64, page_map, entries.data(), entries.size() * sizeof entries[0],
            number_of(pages.data()) / page_size * sizeof entries[0]);
  real_call(SYS_close, page_map);
  std::vector<Bytes> touched;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if ((entries[i] & in_memory_or_swap) != 0)
      touched.push_back(pages.subspan(i * page_size, page_size));
  }
  return touched;
}

void watch_for_touches(Bytes pages) {
  // Linux could otherwise merge them into a huge page, and a first touch would then be no fault.
  real_call(SYS_madvise, pages.data(), pages.size(), MADV_NOHUGEPAGE);
  if (touch_watch == nullptr) touch_watch = new TouchWatch();
  touch_watch->watched.push_back(pages);
}

std::vector<Bytes> newly_touched_pages() {
  std::vector<Bytes> found;
  if (touch_watch == nullptr || !may_have_had_page_fault()) return found;
  for (const Bytes pages : touch_watch->watched) {
    for (const Bytes page : touched_pages(pages)) {
      if (touch_watch->reported.insert(page.data()).second) found.push_back(page);
    }
  }
  return found;
}

void restart_watch_for_touches() { faults_at_last_look = 0; }

}  // namespace lockstep::explore
