// Checks each access by happens-before. What it finds is a suspect, until witness.hpp has judged
// it.
#pragma once

#include <optional>

#include "explore/execution/story.hpp"
#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// The shadow keeps the first three bits.
enum AccessKind : std::uint8_t {
  plain_read = 0,
  is_write = 1,
  is_atomic = 2,
  is_free = 4,
  is_return = 8,  ///< From the call whose frame held the memory.
  is_allocation = 16,
};

/// It names one access in every run that takes the same steps up to it.
struct Access {
  ThreadId thread = 0;
  std::uint32_t time = 0;  ///< Since the run began.
  unsigned kind = 0;
  std::uint32_t place = 0;
  std::uint32_t ordinal = 0;  ///< If not 0: which free, return or allocation of the run it is.
};

/// The accesses of a race, a use after free or a leak.
struct Suspect {
  Access earlier;
  Access later;
  std::uintptr_t address = 0;
  std::uint64_t key = 0;  ///< Equal for races between the same places, reached by the same calls.
};

/// Of the latest run, if it failed for one.
const std::optional<Suspect>& suspect_of_run();
/// With races ignored: the places of those in the latest run.
const std::vector<std::uint32_t>& racing_places_of_run();

/// A repeat of the run that found `suspect`.
struct Watch {
  enum class Purpose : std::uint8_t {
    show,   ///< Add the earlier access to the story.
    hold,   ///< Stop its thread just before it, and fail if another reaches the later access.
    trace,  ///< Look for locks that we cannot see between the two.
  };
  Suspect suspect;
  Purpose purpose = Purpose::show;
  std::size_t accesses_in_all = 0;  ///< For `trace`: `accesses`, from an earlier run.
  /// The thread may have made the earlier access many times. This is the one that is meant.
  std::size_t repeat = 0;

  std::size_t accesses = 0;
  std::size_t repeats = 0;
  std::optional<Step> earlier{};
  bool is_past_earlier = false;
  bool is_holding = false;
  bool is_confirmed = false;
  bool saw_unseen_order = false;
};

/// A loop on a plain or volatile variable has no steps of its own, so it gets one this often.
inline constexpr std::int32_t most_accesses_in_a_step = 20'000;

/// Fails the run on a suspected race or a use after free. `caller` may be null.
void check_access(const volatile void* address, std::size_t size, unsigned kind,
                  const void* caller = nullptr);
/// For memory that now holds something new. Unless `kind` is 0, that counts as a write.
void forget_accesses(std::uintptr_t address, std::size_t size, unsigned kind,
                     const void* caller = nullptr);

/// Call just before the run's `ordinal`-th access of this kind.
void note_numbered(unsigned kind, std::uint32_t ordinal);
void suspect_race(const Access& earlier, const Access& later, std::uintptr_t address);
[[noreturn]] void fail_after(const Suspect& suspect, std::string_view kind, std::string message);

}  // namespace lockstep::explore
