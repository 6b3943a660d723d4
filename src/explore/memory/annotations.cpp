#include "explore/memory/annotations.hpp"

#include <algorithm>
#include <cstring>

#include "explore/execution/objects.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

struct Annotated {
  View released;
  void reset() { released.clear(); }
};

using Range = std::pair<std::uintptr_t, std::size_t>;
constinit std::vector<Range>* benign_at_start = nullptr;

struct Annotations {
  std::vector<Range> benign;
  std::uintptr_t fibers = 0;
  std::unordered_map<ThreadId, void*> current_fiber;
};

void mark_benign(const volatile void* address, std::size_t size) {
  if (is_native) return;
  const bool is_in_run = mode == Mode::program;
  const InMode in_runtime;
  if (benign_at_start == nullptr) benign_at_start = new std::vector<Range>();
  (is_in_run ? of_execution<Annotations>().benign : *benign_at_start)
      .emplace_back(number_of(address), size);
}

void ignore_accesses(int change) {
  if (mode == Mode::program)
    execution.self->ignored_scopes = std::max(execution.self->ignored_scopes + change, 0);
}

void annotated_access(const volatile void* address, std::size_t size, unsigned kind,
                      const void* caller) {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  check_access(address, size, kind, caller);
}

/// A handle is a number that is no address.
void* new_fiber() {
  if (mode != Mode::program) return nullptr;
  void* fiber = reinterpret_cast<void*>(++of_execution<Annotations>().fibers);
  release_at(fiber);
  return fiber;
}

void*& current_fiber() {
  const InMode in_runtime;
  return of_execution<Annotations>().current_fiber[execution.self->id];
}

// From <sanitizer/tsan_interface.h>.
constexpr unsigned lock_is_shared = 1U << 3U;
constexpr unsigned lock_has_failed = 1U << 5U;

/// Readers order nothing among themselves, so they release at the next byte.
void order_after_lock(const volatile void* lock, bool is_shared) {
  acquire_at(lock);
  if (!is_shared) acquire_at(static_cast<const volatile char*>(lock) + 1);
}

void order_before_unlock(const volatile void* lock, bool is_shared) {
  release_at(static_cast<const volatile char*>(lock) + (is_shared ? 1 : 0));
}

}  // namespace

bool is_benign(std::uintptr_t address) {
  const auto holds = [&](const Range& range) { return address - range.first < range.second; };
  return std::ranges::any_of(of_execution<Annotations>().benign, holds) ||
         (benign_at_start != nullptr && std::ranges::any_of(*benign_at_start, holds));
}

void release_at(const volatile void* address) {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  release(object_at<Annotated>(address).released);
}

void acquire_at(const volatile void* address) {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  acquire(object_at<Annotated>(address).released);
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// bugprone-macro-parentheses, readability-named-parameter)
extern "C" {

void __tsan_acquire(void* address) { acquire_at(address); }
void __tsan_release(void* address) { release_at(address); }

// The accesses inside an annotated lock's own code are not checked.
void __tsan_mutex_pre_lock(void*, unsigned) { ignore_accesses(1); }
void __tsan_mutex_post_lock(void* lock, unsigned flags, int) {
  ignore_accesses(-1);
  if ((flags & lock_has_failed) == 0) order_after_lock(lock, (flags & lock_is_shared) != 0);
}
int __tsan_mutex_pre_unlock(void* lock, unsigned flags) {
  order_before_unlock(lock, (flags & lock_is_shared) != 0);
  ignore_accesses(1);
  return 0;
}
void __tsan_mutex_post_unlock(void*, unsigned) { ignore_accesses(-1); }
void __tsan_mutex_pre_signal(void*, unsigned) { ignore_accesses(1); }
void __tsan_mutex_post_signal(void*, unsigned) { ignore_accesses(-1); }
void __tsan_mutex_pre_divert(void*, unsigned) { ignore_accesses(-1); }
void __tsan_mutex_post_divert(void*, unsigned) { ignore_accesses(1); }

void* __tsan_create_fiber(unsigned) { return new_fiber(); }
void* __tsan_get_current_fiber() {
  if (mode != Mode::program) return nullptr;
  if (current_fiber() == nullptr) current_fiber() = new_fiber();
  return current_fiber();
}
/// A fiber that goes on in another thread follows what it did in this one.
void __tsan_switch_to_fiber(void* fiber, unsigned flags) {
  if (mode != Mode::program) return;
  // The fibers of one thread share its clock, so a race between them would pass.
  if (flags != 0) {
    const InMode in_runtime;
    refuse("a switch of fibers that orders nothing");
  }
  release_at(__tsan_get_current_fiber());
  acquire_at(current_fiber() = fiber);
}

void* __tsan_external_register_tag(const char* name) { return const_cast<char*>(name); }
void __tsan_external_read(void* at, void* caller, void*) {
  annotated_access(at, 1, plain_read, caller);
}
void __tsan_external_write(void* at, void* caller, void*) {
  annotated_access(at, 1, is_write, caller);
}

#define LOCKSTEP_UNALIGNED(bits)                                                 \
  std::uint##bits##_t __sanitizer_unaligned_load##bits(const void* at) {         \
    std::uint##bits##_t value = 0;                                               \
    annotated_access(at, sizeof value, plain_read, __builtin_return_address(0)); \
    std::memcpy(&value, at, sizeof value);                                       \
    return value;                                                                \
  }                                                                              \
  void __sanitizer_unaligned_store##bits(void* at, std::uint##bits##_t value) {  \
    annotated_access(at, sizeof value, is_write, __builtin_return_address(0));   \
    std::memcpy(at, &value, sizeof value);                                       \
  }
LOCKSTEP_UNALIGNED(16)
LOCKSTEP_UNALIGNED(32)
LOCKSTEP_UNALIGNED(64)

// The older "dynamic annotations" begin with a file and a line.
using Address = const volatile void*;
void AnnotateHappensBefore(const char*, int, Address at) { release_at(at); }
void AnnotateHappensAfter(const char*, int, Address at) { acquire_at(at); }
void WTFAnnotateHappensBefore(const char*, int, Address at) { release_at(at); }
void WTFAnnotateHappensAfter(const char*, int, Address at) { acquire_at(at); }
void AnnotateRWLockAcquired(const char*, int, Address at, long writes) {
  order_after_lock(at, writes == 0);
}
void AnnotateRWLockReleased(const char*, int, Address at, long writes) {
  order_before_unlock(at, writes == 0);
}
void AnnotateBenignRace(const char*, int, Address at, const char*) { mark_benign(at, 1); }
void AnnotateBenignRaceSized(const char*, int, Address at, std::size_t size, const char*) {
  mark_benign(at, size);
}
void WTFAnnotateBenignRaceSized(const char*, int, Address at, std::size_t size, const char*) {
  mark_benign(at, size);
}
int RunningOnValgrind() { return 0; }
double ValgrindSlowdown() { return 1; }
const char* ThreadSanitizerQuery(const char* query) {
  return std::strcmp(query, "pure_happens_before") == 0 ? "1" : "0";
}

// As in ThreadSanitizer, either kind of scope hides both reads and writes.
#define LOCKSTEP_IGNORING(begin, end)  \
  void begin() { ignore_accesses(1); } \
  void end() { ignore_accesses(-1); }
LOCKSTEP_IGNORING(AnnotateIgnoreReadsBegin, AnnotateIgnoreReadsEnd)
LOCKSTEP_IGNORING(AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd)
LOCKSTEP_IGNORING(__tsan_ignore_thread_begin, __tsan_ignore_thread_end)

// These only name things, or ask that fewer orders be seen.
void __tsan_do_nothing() {}
#define LOCKSTEP_NOTHING(name) [[gnu::alias("__tsan_do_nothing")]] void name();
LOCKSTEP_NOTHING(AnnotateCondVarSignal)
LOCKSTEP_NOTHING(AnnotateCondVarSignalAll)
LOCKSTEP_NOTHING(AnnotateCondVarWait)
LOCKSTEP_NOTHING(AnnotateEnableRaceDetection)
LOCKSTEP_NOTHING(AnnotateExpectRace)
LOCKSTEP_NOTHING(AnnotateFlushExpectedRaces)
LOCKSTEP_NOTHING(AnnotateFlushState)
LOCKSTEP_NOTHING(AnnotateIgnoreSyncBegin)
LOCKSTEP_NOTHING(AnnotateIgnoreSyncEnd)
LOCKSTEP_NOTHING(AnnotateMemoryIsInitialized)
LOCKSTEP_NOTHING(AnnotateMemoryIsUninitialized)
LOCKSTEP_NOTHING(AnnotateMutexIsNotPHB)
LOCKSTEP_NOTHING(AnnotateMutexIsUsedAsCondVar)
LOCKSTEP_NOTHING(AnnotateNewMemory)
LOCKSTEP_NOTHING(AnnotateNoOp)
LOCKSTEP_NOTHING(AnnotatePCQCreate)
LOCKSTEP_NOTHING(AnnotatePCQDestroy)
LOCKSTEP_NOTHING(AnnotatePCQGet)
LOCKSTEP_NOTHING(AnnotatePCQPut)
LOCKSTEP_NOTHING(AnnotatePublishMemoryRange)
LOCKSTEP_NOTHING(AnnotateRWLockCreate)
LOCKSTEP_NOTHING(AnnotateRWLockCreateStatic)
LOCKSTEP_NOTHING(AnnotateRWLockDestroy)
LOCKSTEP_NOTHING(AnnotateThreadName)
LOCKSTEP_NOTHING(AnnotateTraceMemory)
LOCKSTEP_NOTHING(AnnotateUnpublishMemoryRange)
LOCKSTEP_NOTHING(__sanitizer_print_stack_trace)
LOCKSTEP_NOTHING(__sanitizer_set_death_callback)
LOCKSTEP_NOTHING(__tsan_destroy_fiber)
LOCKSTEP_NOTHING(__tsan_external_assign_tag)
LOCKSTEP_NOTHING(__tsan_external_register_header)
LOCKSTEP_NOTHING(__tsan_flush_memory)
LOCKSTEP_NOTHING(__tsan_mutex_create)
LOCKSTEP_NOTHING(__tsan_mutex_destroy)
LOCKSTEP_NOTHING(__tsan_set_fiber_name)
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// bugprone-macro-parentheses, readability-named-parameter)
