#include "explore/memory/places.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "explore/host/address_space.hpp"
#include "explore/host/call_stack.hpp"
#include "explore/host/snapshot.hpp"
#include "explore/memory/frames.hpp"
#include "explore/memory/progress.hpp"

namespace lockstep::explore {
namespace {

/// Those of the step under way.
class PlainWrites {
 public:
  void add(std::uintptr_t address, std::size_t size) {
    constexpr std::size_t most = 256;
    const bool is_own = address - execution.self->stack_bottom < execution.self->stack_bytes;
    auto& writes = is_own ? on_own_stack_ : elsewhere_;
    // What the program has mapped or protected itself may be unreadable.
    const bool is_mapped =
        address - mappings_base < mappings_base / 4 ||
        (execution.unmappings != 0 && address - heap_base >= shadow_base - heap_base);
    if (size <= sizeof(std::uint64_t) && writes.size() < most && !is_mapped) {
      writes.emplace_back(Write{address, size}).before = Write{address, size}.value();
    } else if (!is_own) {
      has_unknown_ = true;
    }
  }

  [[nodiscard]] bool have_changed_elsewhere() const {
    return has_unknown_ || std::ranges::any_of(elsewhere_, [](const Write& write) {
             return write.value() != write.before;
           });
  }

  /// Whether the step has changed what other threads can see. Ends the step.
  bool have_changed(std::uint64_t place, bool unlocks) {
    bool changed = have_changed_elsewhere();
    if (changed) ++execution.self->changes;
    if (unlocks && !on_own_stack_.empty()) changed = stack_differs_from_last_time(place) || changed;
    begin_step();
    return changed;
  }

 private:
  struct Write {
    std::uintptr_t address;
    std::size_t size;
    std::uint64_t before = 0;

    [[nodiscard]] std::uint64_t value() const {
      std::uint64_t now = 0;
      std::memcpy(&now, reinterpret_cast<const void*>(address), size);
      return now;
    }
  };

  /// A thread's own stack may hold what a lock guards. But it also holds temporaries, which change
  /// in every round of a loop and are the same again at the same point of the next.
  bool stack_differs_from_last_time(std::uint64_t place) {
    std::uint64_t hash = 1;
    for (const Write& write : on_own_stack_) {
      if (write.address >= execution.self->frame->top) hash = kernel::mix(hash, write.value());
    }
    return std::exchange(last_at_unlock_[kernel::mix(place, execution.self->id)], hash) != hash;
  }

  void begin_step() {
    on_own_stack_.clear();
    elsewhere_.clear();
    has_unknown_ = false;
  }

  std::vector<Write> on_own_stack_, elsewhere_;
  bool has_unknown_ = false;
  std::unordered_map<std::uint64_t, std::uint64_t> last_at_unlock_;
};

}  // namespace

std::uint64_t place_of_step(const kernel::Context& thread) {
  const std::uint64_t place = hash_of_callers() + execution.self->caller;
  if (!scheduler().is_systematic()) return place;
  if (execution.stops_at_place == kernel::place_of(place, thread.op)) fail(unfinished, "");
  const bool unlocks = thread.op == Op::update && thread.cell->owner == thread.id;
  if (of_execution<PlainWrites>().have_changed(place, unlocks)) scheduler().note_change();
  return place;
}

std::uint64_t state_of_thread() { return hash_of_thread() + execution.outside_readings; }

bool step_has_changed_memory() { return of_execution<PlainWrites>().have_changed_elsewhere(); }

void note_plain_write(std::uintptr_t address, std::size_t size) {
  if (address - heap_base < shadow_base - heap_base || !descriptor_marked_at(address))
    of_execution<PlainWrites>().add(address, size);
}

}  // namespace lockstep::explore
