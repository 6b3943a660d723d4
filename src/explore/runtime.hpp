// What the parts of the runtime share. docs/explore.md says how they fit together.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "explore/view.hpp"
#include "kernel/scheduler.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::explore {

using kernel::Instant;
using kernel::Op;
using kernel::ThreadId;

/// Whose code is running. The functions that we replace serve all three.
enum class Mode : std::uint8_t {
  start_up,  ///< The shared libraries, before the first run.
  runtime,
  program,
};
inline constinit Mode mode = Mode::start_up;

/// Put one at the top of each function that the program calls, so that our own allocations and
/// accesses are not taken for the program's.
class InMode {
 public:
  explicit InMode(Mode inner = Mode::runtime) : outer_(std::exchange(mode, inner)) {}
  InMode(const InMode&) = delete;
  InMode& operator=(const InMode&) = delete;
  ~InMode() { mode = outer_; }

 private:
  Mode outer_;
};

/// Begins a function that replaces the C library's: outside a run, it calls the original.
#define LOCKSTEP_REPLACES(function, ...)                                                      \
  if (::lockstep::explore::mode != ::lockstep::explore::Mode::program) {                      \
    return reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))(__VA_ARGS__); \
  }                                                                                           \
  const ::lockstep::explore::InMode in_runtime

using Stack = std::vector<std::uintptr_t>;  ///< Return addresses, innermost first.

struct Options {
  bool weak_memory = true;
  bool report_races = true;
  /// With races ignored: the accesses that have been seen to race, which are places to switch.
  std::vector<std::uint32_t> racing_places;
  std::set<std::uint32_t> found_racing_places;  ///< They join those between runs.
};

/// One of the program's threads.
struct Thread {
  ThreadId id = 0;
  View view;
  View at_release_fence;       ///< What its relaxed stores release.
  View for_acquire_fence;      ///< What its relaxed loads have read, for a later fence to acquire.
  std::size_t idle_reads = 0;  ///< Since it last changed anything.
  const void* last_read = nullptr;
  std::size_t accesses_since_step = 0;
  bool has_ended = false;
};

/// A row of the report, before its addresses are given names.
struct Step {
  ThreadId thread = 0;
  std::string text;  ///< `@` stands for `object`.
  const void* object = nullptr;
  const char* object_kind = "";
  Stack stack;
};

/// What is gathered in the one run that is shown.
struct Story {
  std::size_t first_step = 0;  ///< Earlier steps of a very long run are left out.
  std::vector<Step> steps;
  std::vector<Step> waits;  ///< By thread: what it is waiting for, if its text is not empty.
  /// For a race or a use after free: the number of the earlier access, known from a run before.
  std::uint32_t earlier_access = 0;
  std::vector<Step> culprits;  ///< The failing step, after the earlier access if there is one.
  bool stops_debugger = false;
};

struct Run {
  Options* options = nullptr;
  Story* story = nullptr;
  std::uint32_t number = 0;  ///< Marks table entries as this run's, so that none needs clearing.
  std::size_t steps = 0;
  std::uint32_t accesses = 0;
  std::uint32_t earlier_access = 0;  ///< Set on a failure that has one.
  Thread* self = nullptr;
};
inline constinit Run run;

inline kernel::Scheduler& scheduler() { return kernel::Scheduler::current(); }

/// The kinds of event that a token's schedule is tied to. Add only to the end.
enum class Change : std::uint8_t { write, lock, unlock, notify, start };

// threads.cpp

/// Returns when it is this thread's turn.
void step(Op op, kernel::Cell& cell);
/// A step that reads `object`. It gives way to other threads if this one seems to be spinning.
/// Returns whether it does.
bool step_to_read(Op op, kernel::Cell& cell, const void* object);
void note(Change change);
/// Waits for `wake` on `cell`, and may end for no reason. False at `deadline`.
bool block(kernel::Cell& cell, Instant deadline);
void wake(kernel::Cell& cell, bool all);
/// Call after anything in the kernel that may have switched threads.
void resume(Thread& self);

// story.cpp

Stack current_stack();
inline bool is_shown() { return run.story != nullptr && run.steps >= run.story->first_step; }
/// Requires `is_shown`.
void add_step(std::string text, const void* object, const char* object_kind);
inline void show(const char* text, const void* object = nullptr, const char* object_kind = "") {
  if (is_shown()) add_step(text, object, object_kind);
}

/// Says for a scope what this thread may be waiting for, in case the run ends in a deadlock.
class Waiting {
 public:
  Waiting(const char* text, const void* object, const char* object_kind);
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();

 private:
  ThreadId thread_;
};

/// The kind of a failure that is no fault of the program's.
inline constexpr std::string_view unsupported = "unsupported";
void note_place_of_failure();
[[noreturn]] void fail(std::string_view kind, std::string message);

std::string name_of(ThreadId thread);

}  // namespace lockstep::explore
