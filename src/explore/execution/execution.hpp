// All the state of one run of the program. src/explore/README.md says how the layers fit together.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/model_test/hooks.hpp"
#include "explore/execution/parts.hpp"
#include "explore/execution/suspect.hpp"

namespace lockstep::explore {

/// Begins a function that replaces the C library's: outside a run, it calls the original.
#define LOCKSTEP_REPLACES(function, ...)                               \
  if (::lockstep::explore::mode != ::lockstep::explore::Mode::program) \
    return LOCKSTEP_ORIGINAL(function)(__VA_ARGS__);                   \
  LOCKSTEP_NOTE_CALLER();                                              \
  const ::lockstep::explore::InMode in_runtime

/// For a function that the program calls, and that may take a step.
#define LOCKSTEP_NOTE_CALLER() ::lockstep::explore::note_caller(__builtin_return_address(0))

/// A place in the code is kept as this many of the low bits of its offset in its module.
inline constexpr unsigned place_bits = 18;

/// Each slows a run down, so a search takes it only once a run has shown the need.
enum Precaution : std::uint8_t {
  pauses_give_way = 1,
  /// No load misses a store if prebuilt code has run since, which may have ordered them unseen.
  doubts_stale_loads = 2,
  /// For atomics of mixed sizes: all those in an aligned block take their steps on one object.
  steps_on_blocks = 4,
  /// For the last pass of an exhaustive search: a thread gets the blocks that it has freed at once.
  reuses_blocks = 8,
};

/// What decides a run, beside its schedule. A token holds it.
struct Options {
  bool weak_memory = true;
  /// Whether weak memory includes a weak compare-and-swap that fails for no reason, and a
  /// sequentially consistent load that is stale. Not in older tokens.
  bool has_rare_reorderings = true;
  /// Whether weak memory is all of RC11, locked instructions and the C library's accesses are seen,
  /// and the identity of a thread may come again. Not in tokens of format 3 or before.
  bool has_newest_rules = true;
  unsigned precautions = 0;            ///< A bit for each `Precaution`.
  std::uint32_t date = 1'700'000'000;  ///< When the calendar starts. Older tokens have this one.
  bool keeps_date = false;             ///< A token has it only if the run has read the calendar.
  bool report_races = true;
  bool has_spurious_wakes = true;
  bool report_leaks = false;
  unsigned faults = 0;  ///< A bit for each `Fault` that may happen.
  /// With races ignored: the accesses that have been seen to race, which are places to switch.
  std::vector<std::uint32_t> racing_places{};
  bool places_are_whole = false;  ///< Whether those have all their bits, as in older tokens.
  std::size_t passed_over = 0;    ///< So many suspected races come first, and are not reported.
  /// For a model test: which of the run's it is, and then its own numbers for the calls to make.
  std::vector<std::uint32_t> scenario{};

  bool operator==(const Options&) const = default;
};

class Prefix;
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
  std::optional<std::uint32_t> stops_at_place{};  ///< The `kernel::Context::place` of a step.
  bool notes_code = false;                        ///< In `Findings::code_reached`.
  Story* story = nullptr;
  Watch* watch = nullptr;
  Question* question = nullptr;
  Prefix* prefix = nullptr;  ///< See search/prefix.hpp.
};

/// Places of accesses and steps, each with whether another thread was living when one was made
/// there.
class CodeReached {
 public:
  bool& operator[](std::uintptr_t code) {
    if (!places) places = std::make_unique<std::unordered_map<std::uintptr_t, bool>>();
    return (*places)[code];
  }
  std::unique_ptr<std::unordered_map<std::uintptr_t, bool>> places;
};

/// What runs have met that limits what a search can claim, or that a search must act on.
enum Met : std::uint8_t {
  met_clang_swap = 1,  ///< Clang's instrumentation does not tell a weak one from a strong one.
  met_mixed_sizes = 2,
  met_own_freed_block = 4,  ///< A thread allocated what a block that it had freed could hold.
  met_others_freed_block = 8,
  met_given_stack = 16,
};

/// What is kept of a run when it is over.
struct Findings {
  unsigned met = 0;  ///< A bit for each `Met`.
  std::size_t steps = 0;
  std::size_t work = 0;  ///< Steps, each weighted by about the microseconds that it stands for.
  std::size_t threads = 0;
  std::size_t own_threads = 0;      ///< Those among them that are ours.
  bool threads_met = false;         ///< Two of them have taken steps on one object.
  bool has_started_thread = false;  ///< In any process.
  bool has_skipped_prefix = false;
  bool read_calendar = false;
  bool is_skipped = false;  ///< By its exit status.
  unsigned needed_precautions = 0;
  bool has_doubtful_load = false;  ///< A stale one, in a program with prebuilt code.
  bool left_out_stale_load = false;
  std::size_t suspects = 0;
  std::size_t ticks = 0;                     ///< Of the watchdog.
  std::optional<Suspect> suspect;            ///< If it failed for one.
  std::vector<std::uint32_t> racing_places;  ///< With races ignored.
  CodeReached code_reached;
  std::vector<detail::model_test::TestSize> model_tests;  ///< Those that it met.
};

/// Above any that Linux gives out. It is also the main thread's ID, and the others count up from
/// it.
inline constexpr pid_t process_id = 5'000'000;

struct Process {
  std::uint32_t number = 0;  ///< The first has 0, and its children count up.
  pid_t id = process_id;
  pid_t group = process_id;
  pid_t session = process_id;
  Process* parent = nullptr;
  std::optional<int> status{};  ///< As `wait` gives it. Once it is set, the threads only leave.
  bool has_ended = false;
  bool was_waited_for = false;
  Instant parents_processor_time{};  ///< At the fork. The child's begins at 0.
  Instant processor_time{};  ///< Once it has ended, with that of the children that it waited for.
  Instant childrens_processor_time{};
  View at_end{};  ///< What its threads had done.

  /// The latest thread to use each. A child has null for its parent's other threads.
  std::vector<Thread*> in_slot{};
  std::size_t living_threads = 0;
  kernel::Cell waiters{};  ///< For its children.
  Parts parts{};           ///< Its descriptors, signals, keys and the like.
};

/// A loop on a plain or volatile variable has no steps of its own, so it gets one this often.
inline constexpr std::int32_t most_accesses_in_a_step = 20'000;

struct Execution : Conditions, Findings {
  std::uint32_t number = 0;  ///< Marks table entries as this run's, so that none needs clearing.
  std::uint32_t start_time = 0;  ///< Every access of an earlier run has this time or less.
  Thread* self = nullptr;
  std::size_t work_at_next_check = 0;
  std::size_t steps_at_last_change = 0;
  std::size_t outside_readings = 0;   ///< Of the clock, of files and of random numbers.
  std::size_t unmappings = 0;         ///< Or anything else that can make memory unreadable.
  std::int32_t accesses_left = 0;     ///< Before the running thread must let another have a turn.
  std::uint64_t skips_fast_path = 0;  ///< Part of every access's key. See memory/shadow.hpp.
  std::uint64_t writes_skip_fast_path = 0;  ///< In a systematic run, for memory/places.hpp.
  std::uint32_t returns = 0;
  std::uint32_t watched_return = 0;
  bool has_reached_main = false;
  bool schedules_atomics = true;  ///< Not while a model test generates calls, or asks its model.
  bool is_exiting = false;        ///< All that is left is its status.
  bool watches_code = false;      ///< See memory/novelty.hpp.
  bool has_rounds = false;        ///< See memory/vain_rounds.hpp.
  bool has_signals = false;       ///< One has been sent, or a thread has been cancelled.
  kernel::Cell thread_starts;
  /// Calls that use descriptors, the address space or signal handlers take their steps on this.
  Object tables;
  Parts parts;  ///< The heap, the files, the network and the like. They outlive the processes.
  std::vector<std::unique_ptr<Thread>> threads_by_id;
  Process first_process;
  std::vector<std::unique_ptr<Process>> children;
  Process* process = &first_process;  ///< The one whose memory is in place.
  /// Tells that process's objects from others at the same address. See objects.hpp.
  std::uintptr_t process_tag = 0;
};
/// Hidden and not behind a pointer, since the hooks read it at each access.
[[gnu::visibility("hidden")]] extern constinit Execution execution;

/// Destroys all that the last run made, which is the only clean-up that it gets.
void renew_execution(const Conditions& conditions = {});

template <class T>
T& of_execution() {
  return execution.parts.get<T>();
}
template <class T>
T& of_process() {
  return execution.process->parts.get<T>();
}

/// Call when the running thread reads a file or a random number.
inline void note_outside_reading() {
  ++execution.outside_readings;
  ++execution.self->changes;
}

inline void note_caller(const void* address) {
  if (mode == Mode::program) execution.self->caller = number_of(address);
}

// The kinds of failure that the kernel does not name. A livelock is its `step_limit`.
inline constexpr std::string_view assertion = "assertion";
inline constexpr std::string_view data_race = "data-race";
inline constexpr std::string_view use_after_free = "use-after-free";
inline constexpr std::string_view leak = "leak";
inline constexpr std::string_view not_linearizable = "not-linearizable";
inline constexpr std::string_view broken_invariant = "broken-invariant";
// These three are no fault of the program's.
inline constexpr std::string_view unsupported = "unsupported";
inline constexpr std::string_view unfinished = "unfinished";
inline constexpr std::string_view out_of_time = "out-of-time";

/// Such a failure is at no one place, and its message has the report of the model test.
inline bool is_of_model_test(std::string_view kind) {
  return kind == not_linearizable || kind == broken_invariant;
}

/// Ends the run.
[[noreturn]] void fail(std::string_view kind, std::string message);
/// Ends the run, which does something that we do not model.
[[noreturn]] inline void refuse(const std::string& what) {
  fail(unsupported, what + " cannot be scheduled");
}

}  // namespace lockstep::explore
