#include "explore/memory/frames.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "explore/execution/process.hpp"
#include "explore/host/call_stack.hpp"
#include "explore/host/modules.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

/// Without unwinding tables we cannot tell where a frame ends. With `makecontext`, a stack may lie
/// inside another.
constinit bool follows_frames = true;

/// The size of a function's frame in words, as it was last time, or 0. `function` is where it calls
/// us. An entry for each 16 bytes of code keeps the table small enough to stay in the cache.
std::uint16_t& frame_words_of(std::uintptr_t function) {
  return reinterpret_cast<std::uint16_t*>(
      frame_sizes_base)[static_cast<std::uint32_t>(function) / 16];
}
constexpr std::size_t frame_sizes_bytes = (std::size_t{1} << 32U) / 16 * sizeof(std::uint16_t);

CallFrame* outermost_frame(const Thread& thread) {
  return static_cast<CallFrame*>(ThreadSlot::at(thread.slot).call_frames());
}

bool is_on_own_stack(const Thread& thread, std::uintptr_t address) {
  return address - thread.stack_bottom < thread.stack_bytes;
}

bool returns_to(std::uintptr_t top, std::uintptr_t caller) {
  return is_on_own_stack(*execution.self, top - 1) &&
         reinterpret_cast<const std::uintptr_t*>(top)[-1] == caller;
}

void push_frame(std::uintptr_t top) {
  CallFrame* frame = execution.self->frame;
  while (frame->top <= top) [[unlikely]]
    --frame;  // `longjmp` leaves calls with no return.
  (execution.self->frame = frame + 1)->top = top;
}

[[gnu::noinline]] void enter_unknown(std::uintptr_t function, std::uintptr_t bottom,
                                     std::uintptr_t caller) {
  if (!follows_frames || !is_on_own_stack(*execution.self, bottom)) return;
  const InMode in_runtime;
  const std::uintptr_t top = top_of_frame(bottom, caller);
  if (top == 0) {
    follows_frames = false;
    madvise(&frame_words_of(0), frame_sizes_bytes, MADV_DONTNEED);
    return;
  }
  if (const std::size_t words = (top - bottom) / sizeof top; words <= UINT16_MAX)
    frame_words_of(function) = static_cast<std::uint16_t>(words);
  push_frame(top);
}

void enter(std::uintptr_t function, std::uintptr_t bottom, std::uintptr_t caller) {
  if (mode != Mode::program) [[unlikely]]
    return;
  // The size is only a guess: a frame may align itself, and two functions may share an entry.
  const std::uintptr_t top = bottom + (frame_words_of(function) * sizeof top);
  if (!returns_to(top, caller)) [[unlikely]]
    return enter_unknown(function, bottom, caller);
  push_frame(top);
}

void pop_frame(CallFrame* frame) {
  frame->dead_top = frame->top;
  frame->dead_stamp = execution.self->stamp;
  frame->dead_ordinal = execution.returns;
  execution.self->frame = frame - 1;
}

[[gnu::noinline]] void free_and_pop_frame(CallFrame* frame) {
  const InMode in_runtime;
  constexpr unsigned kind = is_write | is_free | is_return;
  note_numbered(kind, execution.returns);
  Thread& self = *execution.self;
  if (frame->top > self.lowest_shared) {
    forget_accesses(self.lowest_shared, frame->top - self.lowest_shared, kind);
    self.lowest_shared = frame->top;
  }
  pop_frame(frame);
}

/// `bottom` is the frame's top if the compiler has made this its last jump.
void leave(std::uintptr_t bottom) {
  if (mode != Mode::program || !follows_frames || !is_on_own_stack(*execution.self, bottom)) return;
  CallFrame* frame = execution.self->frame;
  while (frame->top < bottom) [[unlikely]]
    --frame;
  if (frame->top == UINTPTR_MAX) return;
  if (++execution.returns == execution.watched_return || frame->top > execution.self->lowest_shared)
      [[unlikely]]
    return free_and_pop_frame(frame);
  pop_frame(frame);
}

}  // namespace

void prepare_frames() {
  madvise(map_memory(frame_sizes_base, frame_sizes_bytes), frame_sizes_bytes, MADV_NOHUGEPAGE);
  follows_frames = std::ranges::none_of(
      modules(), [](const Module& module) { return module.imports("makecontext"); });
}

void begin_frames(Thread& thread, Bytes stack) {
  thread.stack_bottom = number_of(stack.data());
  thread.stack_bytes = stack.size();
  thread.lowest_in_use = thread.lowest_shared = thread.stack_bottom + stack.size();
  thread.frame = outermost_frame(thread);
  thread.frame->top = UINTPTR_MAX;
}

Bytes frames_in_use(const Thread& thread) {
  return bytes_between(number_of(outermost_frame(thread)), number_of(thread.frame + 2));
}

void note_shared(std::uintptr_t address) {
  if (Thread* owner = thread_in_slot((address - stacks_base) / slot_bytes))
    owner->lowest_shared = std::min(owner->lowest_shared, address - (address % 8));
}

void check_frame(const Access& now, std::uintptr_t address) {
  Thread* owner = thread_in_slot((address - stacks_base) / slot_bytes);
  if (owner == nullptr || !follows_frames || !is_on_own_stack(*owner, address)) return;
  note_shared(address);
  // The last return that freed the memory. One at a greater depth is covered by one of these.
  const CallFrame* last = nullptr;
  for (const CallFrame* frame = outermost_frame(*owner) + 1; frame <= owner->frame + 1; ++frame) {
    if (frame->dead_top > address && time_of(frame->dead_stamp) > execution.start_time &&
        (last == nullptr || frame->dead_ordinal > last->dead_ordinal))
      last = frame;
  }
  Access earlier{.kind = is_write | is_free | is_return};
  if (last != nullptr) {
    earlier = {thread_of(last->dead_stamp), time_of(last->dead_stamp) - execution.start_time,
               earlier.kind, 0, last->dead_ordinal};
  }
  if (owner->has_ended ||
      (address < owner->lowest_in_use && is_on_own_stack(*owner, owner->lowest_in_use))) {
    fail_after({earlier, now, address}, use_after_free,
               "memory on a stack is used after its call has returned");
  }
  if (last != nullptr && !execution.self->view.follows(earlier.thread, time_of(last->dead_stamp)))
    suspect_race(earlier, now, address);
}

std::uint64_t hash_of_callers() {
  constexpr std::size_t deepest = 12;
  std::uint64_t hash = 0;
  const CallFrame* frame = execution.self->frame;
  for (std::size_t i = 0; follows_frames && i < deepest && frame->top != UINTPTR_MAX; ++i, --frame)
    hash = kernel::spread(hash) + reinterpret_cast<const std::uintptr_t*>(frame->top)[-1];
  return hash;
}

}  // namespace lockstep::explore

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the compiler's names
extern "C" {
void __tsan_func_entry(void* caller) {
  using lockstep::explore::number_of;
  lockstep::explore::enter(number_of(__builtin_return_address(0)), number_of(__builtin_dwarf_cfa()),
                           number_of(caller));
}
void __tsan_func_exit() {
  lockstep::explore::leave(lockstep::explore::number_of(__builtin_dwarf_cfa()));
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
