#include "explore/memory/heap.hpp"

#include <cstring>

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/host/snapshot.hpp"
#include "explore/host/thread_slots.hpp"
#include "explore/memory/mappings.hpp"
#include "explore/memory/races.hpp"
#include "support/text.hpp"

namespace lockstep::explore {
namespace {

/// Any word that points into a block keeps it, so a leak can be missed but not invented.
class Reachability {
 public:
  Reachability() {
    for (const auto& [address, block] : blocks_of_run()) {
      if (freed_by(address) == 0) unreached.emplace(address, block);
    }
  }

  void add_root(Bytes memory) {
    for (to_scan_.push_back(memory); !to_scan_.empty();) {
      const Bytes next = to_scan_.back();
      to_scan_.pop_back();
      for (std::size_t at = -number_of(next.data()) % 8; at + 8 <= next.size(); at += 8) {
        std::uintptr_t value = 0;
        std::memcpy(&value, &next[at], sizeof value);
        reach(value);
      }
    }
  }

  void add_root(const void* pointer) { add_root(std::as_writable_bytes(std::span(&pointer, 1))); }

  std::map<std::uintptr_t, Block> unreached;

 private:
  void reach(std::uintptr_t value) {
    // A lock-free structure may keep a count in the 16 bits that addresses do not use.
    const std::uintptr_t pointer = value & ((std::uintptr_t{1} << 48U) - 1);
    auto found = unreached.upper_bound(pointer);
    if (found == unreached.begin()) return;
    --found;
    if (pointer - found->first > found->second.size) return;
    to_scan_.emplace_back(reinterpret_cast<std::byte*>(found->first), found->second.size);
    unreached.erase(found);
  }

  std::vector<Bytes> to_scan_;
};

}  // namespace

void check_for_leaks(bool main_has_returned) {
  __builtin_unwind_init();  // Puts the program's registers on the stack.
  suspend_thread();
  Reachability memory;
  for (const Bytes region : saved_regions()) memory.add_root(region);
  for (const Bytes region : readable_mappings()) memory.add_root(region);
  for (const Thread* thread : threads_of(this_process())) {
    const std::size_t slot = thread->slot;
    if (!thread->has_ended) memory.add_root(thread->argument);
    if (thread->is_joinable) memory.add_root(thread->result);
    // The C library frees what it keeps for a thread only when the real one ends.
    memory.add_root(ThreadSlot::at(slot).storage());
    memory.add_root(ThreadSlot::at(slot).table_of_modules());
    const std::size_t unused = thread->lowest_in_use - thread->stack_bottom;
    if (thread->has_ended || (slot == 0 && main_has_returned) || unused > thread->stack_bytes)
      continue;
    // The kernel keeps a suspended thread's registers just below its last call to us.
    const std::size_t from = unused - std::min<std::size_t>(unused, 512);
    memory.add_root(Bytes(reinterpret_cast<std::byte*>(thread->stack_bottom), thread->stack_bytes)
                        .subspan(from));
  }
  if (memory.unreached.empty()) return;
  std::size_t bytes = 0;
  for (const auto& [address, block] : memory.unreached) bytes += block.size;
  const auto& [address, first] = *std::ranges::min_element(
      memory.unreached, {}, [](const auto& entry) { return entry.second.ordinal; });
  fail_after({{.kind = is_allocation, .ordinal = first.ordinal}, {}, address}, leak,
             std::to_string(bytes) + " bytes in " +
                 check::counted(memory.unreached.size(), "block") +
                 " are never freed, and nothing points to them");
}

}  // namespace lockstep::explore
