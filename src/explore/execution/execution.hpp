// What the parts of the runtime share. docs/architecture.md says how they fit together.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "explore/execution/view.hpp"
#include "engine/kernel/scheduler.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::explore {

using kernel::Instant;
using kernel::Op;
using kernel::ThreadId;

/// Whose code is running. Linux reads this byte at each system call, and the first two values are
/// its own for "let it pass" and "hand it to us".
enum class Mode : std::uint8_t {
  runtime,
  program,
  start_up,  ///< The shared libraries' constructors, before the first run.
};
/// Hidden, as `run` is, so that the hooks read it without first loading its address.
[[gnu::visibility("hidden")]] inline constinit volatile Mode mode = Mode::start_up;

/// Set if the program runs once, for real. The mode is then `runtime` throughout.
inline constinit bool is_native = false;

/// Whether the program has a test framework that we know.
inline constinit bool has_framework = false;

/// While it is not 0, the program's code is traced. See process/instruction_trace.hpp.
inline constinit volatile std::size_t instructions_to_trace = 0;
void trace_from_here();

inline void set_mode(Mode next) {
  mode = next;
  if (instructions_to_trace != 0 && next == Mode::program) [[unlikely]]
    trace_from_here();
}

/// Put one at the top of each function that the program calls, so that our own allocations,
/// accesses and system calls are not taken for the program's.
class InMode {
 public:
  explicit InMode(Mode inner = Mode::runtime) { set_mode(inner); }
  InMode(const InMode&) = delete;
  InMode& operator=(const InMode&) = delete;
  ~InMode() { set_mode(outer_); }

 private:
  Mode outer_ = mode;
};

/// The definition that ours hides.
void* next_symbol(const char* name);

#define LOCKSTEP_ORIGINAL(function)                                            \
  ([] {                                                                        \
    static constinit void* found = nullptr;                                    \
    if (found == nullptr) found = ::lockstep::explore::next_symbol(#function); \
    return reinterpret_cast<decltype(&(function))>(found);                     \
  }())

/// Begins a function that replaces the C library's: outside a run, it calls the original.
#define LOCKSTEP_REPLACES(function, ...)                               \
  if (::lockstep::explore::mode != ::lockstep::explore::Mode::program) \
    return LOCKSTEP_ORIGINAL(function)(__VA_ARGS__);                   \
  LOCKSTEP_NOTE_CALLER();                                              \
  const ::lockstep::explore::InMode in_runtime

/// For a function that the program calls, and that may take a step.
#define LOCKSTEP_NOTE_CALLER() ::lockstep::explore::note_caller(__builtin_return_address(0))

inline std::uintptr_t number_of(const volatile void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

/// A place in the code is kept as this many of the low bits of its offset in its module.
inline constexpr unsigned place_bits = 18;

/// What decides a run, beside its schedule. A token holds it.
struct Options {
  bool weak_memory = true;
  /// Whether weak memory includes a weak compare-and-swap that fails for no reason, and a
  /// sequentially consistent load that is stale. Not in older tokens.
  bool has_rare_reorderings = true;
  bool report_races = true;
  bool report_leaks = false;
  unsigned faults = 0;  ///< A bit for each `Fault` that may happen.
  /// With races ignored: the accesses that have been seen to race, which are places to switch.
  std::vector<std::uint32_t> racing_places{};
  bool places_are_whole = false;  ///< Whether those have all their bits, as in older tokens.
  std::size_t passed_over = 0;    ///< So many suspected races come first, and are not reported.
  /// For a model test: which of the run's it is, and then its own numbers for the calls to make.
  std::vector<std::uint32_t> scenario{};
};

struct CallFrame;

/// The part of a thread that steps and accesses use. os/threads.hpp has the rest.
struct Thread {
  ThreadId id = 0;
  std::size_t slot = 0;
  View view;
  View at_release_fence;   ///< What its relaxed stores release.
  View for_acquire_fence;  ///< What its relaxed loads have read, for a later fence to acquire.
  /// By thread: the step of the latest store that it has read without acquiring from it.
  std::vector<std::size_t> heard_from;
  std::uint64_t stamp = 0;  ///< Its ID and time, as memory/shadow.hpp keeps them.
  int ignored_scopes = 0;   ///< In which annotations say not to check its accesses.

  std::uint32_t stretch = 0;  ///< Names the time since it last changed anything or slept.
  std::size_t rereads = 0;    ///< In that time.
  bool read_clock_last = false;
  std::uintptr_t caller = 0;  ///< Where the program last called us.

  std::uintptr_t stack_bottom = 0;
  std::size_t stack_bytes = 0;
  CallFrame* frame = nullptr;        ///< Of the innermost instrumented call.
  std::uintptr_t lowest_in_use = 0;  ///< Of its stack, while it is suspended.
  std::uintptr_t lowest_shared = 0;  ///< No other thread has used its stack below this.

  std::uint64_t blocked_signals = 0;
  std::uint64_t pending_signals = 0;
  bool has_ended = false;
};

struct Question;
struct Story;
struct Watch;

/// What a run is given.
struct Conditions {
  const Options* options = nullptr;
  std::size_t most_steps = 0;
  bool keeps_schedule = true;  ///< Otherwise only a short one is kept.
  /// Suspected races that are passed over, except for the one that comes `examined`-th in the run.
  const std::unordered_set<std::uint64_t>* dismissed = nullptr;
  std::size_t examined = SIZE_MAX;
  Story* story = nullptr;
  Watch* watch = nullptr;
  Question* question = nullptr;
};

struct Run : Conditions {
  std::uint32_t number = 0;  ///< Marks table entries as this run's, so that none needs clearing.
  Thread* self = nullptr;
  std::size_t steps = 0;
  std::size_t work = 0;  ///< Steps, each weighted by about the microseconds that it stands for.
  std::size_t work_at_next_check = 0;
  std::size_t steps_at_last_change = 0;
  std::size_t outside_readings = 0;   ///< Of the clock, of files and of random numbers.
  std::size_t unmappings = 0;         ///< Or anything else that can make memory unreadable.
  std::int32_t accesses_left = 0;     ///< Before the running thread must let another have a turn.
  std::uint64_t skips_fast_path = 0;  ///< Part of every access's key. See memory/shadow.hpp.
  std::uint64_t writes_skip_fast_path = 0;  ///< In a systematic run, for os/places.hpp.
  std::uint32_t returns = 0;
  std::uint32_t watched_return = 0;
  std::size_t threads = 0;
  std::size_t own_threads = 0;  ///< Those among them that are ours.
  bool has_reached_main = false;
  bool schedules_atomics = true;  ///< Not while a model test generates calls, or asks its model.
  bool is_exiting = false;        ///< All that is left is its status.
  bool threads_met = false;       ///< Two of them have taken steps on one object.
  bool has_signals = false;       ///< One has been sent, or a thread has been cancelled.
  std::size_t suspects = 0;
};
[[gnu::visibility("hidden")]] inline constinit Run run;

inline void note_caller(const void* address) {
  if (mode == Mode::program) run.self->caller = number_of(address);
}

inline kernel::Scheduler& scheduler() { return kernel::Scheduler::current(); }

// The kinds of failure that the kernel does not name. A livelock is its `step_limit`.
inline constexpr std::string_view assertion = "assertion";
inline constexpr std::string_view data_race = "data-race";
inline constexpr std::string_view use_after_free = "use-after-free";
inline constexpr std::string_view leak = "leak";
inline constexpr std::string_view not_linearizable = "not-linearizable";
// These three are no fault of the program's.
inline constexpr std::string_view unsupported = "unsupported";
inline constexpr std::string_view unfinished = "unfinished";
inline constexpr std::string_view out_of_time = "out-of-time";

/// Ends the run.
[[noreturn]] void fail(std::string_view kind, std::string message);
/// Ends the run, which does something that we do not model.
[[noreturn]] inline void refuse(const std::string& what) {
  fail(unsupported, what + " cannot be scheduled");
}

inline std::string name_of(ThreadId thread) {
  return thread == 0 ? "main" : "thread " + std::to_string(thread);
}

/// One `T` for the whole process, which `T::reset` makes as new at its first use in each run.
template <class T>
T& for_this_run() {
  static constinit T* state = nullptr;
  static constinit std::uint32_t run_number = 0;
  if (run_number != run.number || state == nullptr) {
    const InMode in_runtime;
    if (state == nullptr) state = new T();
    run_number = run.number;
    state->reset();
  }
  return *state;
}

}  // namespace lockstep::explore
