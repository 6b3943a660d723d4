#include "explore/io/waiting.hpp"

#include <map>

#include "explore/execution/process.hpp"
#include "explore/io/descriptors.hpp"

namespace lockstep::explore {
namespace {

struct DescriptorWaits {
  std::map<ThreadId, const std::function<bool()>*> by_thread;
  kernel::Cell cell;
};

}  // namespace

Woken await_descriptors(const std::function<bool()>& is_ready, Instant deadline) {
  auto& waits = of_execution<DescriptorWaits>();
  end_if_cancelled();
  waits.by_thread[execution.self->id] = &is_ready;
  const Woken woken = block(waits.cell, {&cell_of_descriptors(), Op::update}, deadline);
  waits.by_thread.erase(execution.self->id);
  end_if_cancelled();
  return woken;
}

void wake_those_now_ready() {
  auto& waits = of_execution<DescriptorWaits>();
  for (const kernel::Context* thread : scheduler().threads()) {
    // One that runs a signal's handler may be waiting for something else by now.
    if (thread->status != kernel::Status::waiting || thread->cell != &waits.cell) continue;
    const auto wait = waits.by_thread.find(thread->id);
    // The test of another process's thread is in memory that is not in place, so it looks itself.
    if (wait == waits.by_thread.end() || thread->space != this_process().number ||
        (*wait->second)())
      scheduler().interrupt(thread->id);
  }
}

}  // namespace lockstep::explore
