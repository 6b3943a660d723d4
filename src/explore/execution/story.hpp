// The steps of a run that is shown or examined, before their addresses are given names.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "explore/execution/execution.hpp"
#include "explore/host/call_stack.hpp"
#include "explore/host/modules.hpp"

namespace lockstep::explore {

inline constexpr std::size_t no_step = SIZE_MAX;

/// Something of the program's.
struct Thing {
  const volatile void* address = nullptr;
  std::string_view kind{};
  std::uint32_t life = 0;  ///< Tells apart the blocks of the heap that have had this address.
};

/// What a step does to its thing, as far as other threads can tell.
enum class Effect : std::uint8_t { none, reads, writes, both };

struct Step {
  ThreadId thread = 0;
  std::string text;  ///< `@` stands for the thing.
  Thing thing;
  std::size_t moment = 0;  ///< The same in every repeat of the run.
  Stack stack{};           ///< Empty unless it was asked for.
  std::size_t times = 1;
  std::size_t cause = no_step;      ///< The step whose effect it saw.
  std::optional<ThreadId> other{};  ///< The thread that it starts, or that holds what it waits for.
  std::string_view order{};
  bool is_stale = false;
  bool is_fault = false;         ///< A call that was made to fail, or the death of a child process.
  bool is_call_of_test = false;  ///< The start or end of a call that a model test makes.
  bool is_culprit = false;
  bool follows_suspect = false;  ///< Whether the earlier access of a race happens before it.
};

struct Story {
  /// Stacks are slow to take, so a long run is told twice. Without this, the first moments get one.
  std::optional<std::set<std::size_t>> moments_with_stacks;
  std::set<std::uint32_t> lives_with_stacks{};  ///< Blocks whose allocation is to be kept.
  std::size_t steps_in_all = 0;
  bool stops_debugger = false;

  std::vector<Step> steps{};
  std::map<ThreadId, Step> waits{};
  std::map<ThreadId, std::size_t> last_of_thread{};  ///< In the end, only of those that still live.
  std::map<ThreadId, Step> starts{};
  std::map<ThreadId, std::string> names{};  ///< Those that the program gave.
  std::map<std::uint32_t, Step> allocations{};
  std::unordered_set<std::uintptr_t>
      code_that_writes{};  ///< To other memory than its thread's stack.
  std::vector<Module> modules{};
  /// Those of a model test that are under way, and have no `blocks_while`.
  std::map<ThreadId, std::string> calls_that_should_not_block{};
  std::string failed_check{};  ///< The place of the first.

  // While it is gathered.
  std::size_t moments = 0;
  std::map<const volatile void*, std::size_t> last_write{};
  std::map<std::tuple<ThreadId, const volatile void*, std::string>, std::size_t>
      since_last_change{};
  std::map<ThreadId, const kernel::Cell*> awaited_locks{};
};

/// A repeat of the run that found `suspect`.
struct Watch {
  enum class Purpose : std::uint8_t {
    show,  ///< Add the earlier access to the story.
    hold,  ///< Stop its thread just before it, and fail if another reaches the later access.
  };
  Suspect suspect;
  Purpose purpose = Purpose::show;
  /// The thread may have made the earlier access many times. This is the one that is meant.
  std::size_t repeat = 0;

  std::size_t repeats = 0;
  std::optional<Step> earlier{};
  bool is_past_earlier = false;
  bool is_holding = false;
  const Process* held_in = nullptr;
  bool is_confirmed = false;
  bool saw_unseen_order = false;  ///< Code that we cannot see has stored to an atomic since.
};

// These require `execution.story`.
Step step_here(std::string text, Thing thing = {});
/// For an access that the failure is about.
Step culprit(const char* text, std::uintptr_t address);
/// Returns its place in `Story::steps`.
std::size_t add_step(Step step, Effect effect = Effect::none);
/// Call when the run has ended, and before its memory is put back.
void finish_story();

inline void show(const char* text, Thing thing = {}, Effect effect = Effect::none) {
  if (execution.story != nullptr) add_step(step_here(text, thing), effect);
}

/// For a step that `is_fault`.
void show_fault(std::string text);

/// Says for a scope what this thread may be waiting for, in case the run never ends.
class Waiting {
 public:
  explicit Waiting(const char* text, Thing thing = {}, const kernel::Cell* lock = nullptr) {
    if (execution.story != nullptr) begin(text, thing, lock);
  }
  Waiting(Waiting&&) = delete;
  ~Waiting() {
    if (execution.story != nullptr) execution.story->waits.erase(thread_);
  }

 private:
  void begin(const char* text, Thing thing, const kernel::Cell* lock) const;
  ThreadId thread_ = execution.self->id;
};

/// Where the latest run stood, if it had no story and ended through no fault of the program's.
Story& story_of_stop();

/// Call with what the program prints. A test framework prints as soon as a check fails.
void note_output(const std::string& text);

/// For a failure that does not come through `fail`.
void note_place_of_failure();

}  // namespace lockstep::explore
