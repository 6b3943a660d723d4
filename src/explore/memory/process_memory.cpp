#include "explore/memory/process_memory.hpp"

#include <sys/mman.h>

#include <set>

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/host/real_call.hpp"
#include "explore/host/touched_pages.hpp"
#include "explore/memory/frames.hpp"
#include "explore/memory/heap.hpp"
#include "explore/memory/mappings.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

struct PrivateMemory {
  Image image;  ///< While another process runs.
  /// Those that it had at its latest fork. A later one has addresses that no other process uses.
  std::vector<Bytes> mappings;
  /// The stacks and storage of the threads that an ancestor had, and this process has not.
  std::vector<Bytes> of_lost_threads;
  std::size_t shadow = 0;
};
PrivateMemory& memory_of(Process& process) { return process.parts.get<PrivateMemory>(); }

void add_memory_of(const Thread& thread, std::vector<Bytes>& parts) {
  const ThreadSlot& slot = ThreadSlot::at(thread.slot);
  parts.insert(parts.end(), {slot.storage(), slot.table_of_modules()});
  if (thread.has_ended) return;
  parts.push_back(frames_in_use(thread));
  const Bytes stack = bytes_between(thread.stack_bottom, thread.stack_bottom + thread.stack_bytes);
  // The kernel's own calls lie below a suspended thread's last call to us.
  constexpr std::size_t of_kernel = 4096;
  const std::size_t unused = thread.lowest_in_use - thread.stack_bottom;
  if (unused <= stack.size())
    return parts.push_back(stack.subspan(unused - std::min(unused, of_kernel)));
  // It is on a stack that the program has made.
  std::ranges::copy(touched_pages(stack), std::back_inserter(parts));
}

/// Gives `owner` a copy of the memory that is in place.
void put_aside(Process& owner) {
  PrivateMemory& memory = memory_of(owner);
  add_saved_regions_to(memory.image);
  put_heap_aside(owner, memory.image);
  std::vector<Bytes> parts = memory.of_lost_threads;
  for (const Thread* thread : threads_of(owner)) add_memory_of(*thread, parts);
  for (const Bytes mapping : memory.mappings)
    std::ranges::copy(touched_pages(mapping), std::back_inserter(parts));
  for (const Bytes part : parts) add_to(memory.image, part);
}

std::size_t unused_shadow() {
  std::set<std::size_t> used;
  for (Process& process : all_processes()) {
    if (!process.has_ended) used.insert(memory_of(process).shadow);
  }
  std::size_t shadow = 1;
  while (used.contains(shadow)) ++shadow;
  return shadow;
}

}  // namespace

void copy_memory_to(Process& child) {
  PrivateMemory& parents = memory_of(this_process());
  PrivateMemory& memory = memory_of(child);
  memory.mappings = parents.mappings = note_fork();
  memory.shadow = unused_shadow();
  memory.of_lost_threads = parents.of_lost_threads;
  for (const Thread* thread : threads_of(this_process())) {
    if (thread != execution.self) add_memory_of(*thread, memory.of_lost_threads);
  }
  child.in_slot[execution.self->slot]->lowest_in_use = suspend_thread().lowest_in_use;
  put_aside(child);
}

void enter_process_of(const kernel::Context& thread) {
  if (!this_process().has_ended) put_aside(this_process());
  // A page that only this process has touched must be as new for the next.
  restore_snapshot();
  Process& next = process_numbered(thread.space);
  PrivateMemory& memory = memory_of(next);
  for (const Bytes mapping : memory.mappings)
    real_call(SYS_madvise, mapping.data(), mapping.size(), MADV_DONTNEED);
  take_heap_of(next);
  put_back(std::exchange(memory.image, {}));
  use_shadow(memory.shadow);
  execution.process = &next;
  execution.process_tag = tag_of(next);
  ++execution.unmappings;
}

}  // namespace lockstep::explore
