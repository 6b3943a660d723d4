// What is left to try from one run of an exhaustive search. Branches are plain data, so they can
// pass to another job.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "../schedule.hpp"

namespace lockstep::detail::kernel {

struct Decision {
  enum class Is : std::uint8_t {
    step,             ///< Another thread's step may be put before this step.
    overtaking_step,  ///< This step has been put before a postponed step.
    fixed_step,       ///< No step may be put before this step here.
    looping_step,     ///< The same, since it is a later round of a loop that seems only to wait.
    wake_at_pause,    ///< A spurious one, just before the clock would move.
    barrier,          ///< The clock moves, or a thread that waited for rest goes on.
    pick,             ///< Made in the step before.
    seldom_pick,
  };
  Is is = Is::pick;
  Wake wake = Wake::ready;
  bool is_postponed = false;  ///< The step is taken after the next overtaking step.
  std::uint32_t number = 0;   ///< The thread, or the option that is picked.
  /// A step's place in the code, or how many picks of this kind its step has made before.
  std::uint32_t which = 0;

  [[nodiscard]] bool is_pick() const { return is == Is::pick || is == Is::seldom_pick; }
  [[nodiscard]] bool is_fixed() const { return is == Is::fixed_step || is == Is::looping_step; }
  [[nodiscard]] bool is_taken_step() const { return is < Is::barrier && !is_postponed; }
};

/// How a run begins. Past its end, the strategy takes the default.
using Path = std::vector<Decision>;
using Position = std::uint32_t;
inline constexpr Position nowhere = std::numeric_limits<Position>::max();

/// Some steps of a run, with all that they depend on. A range of `Pasts`.
struct Past {
  std::uint32_t first = 0;
  std::uint32_t threads = 0;
};

/// Vector clocks, end to end: for each thread, the position after its last step that is included.
struct Pasts {
  std::vector<Position> ends;

  [[nodiscard]] bool has(Past past, ThreadId thread, Position position) const {
    return thread < past.threads && position < ends[past.first + thread];
  }
  Past join(Past one, Past other);
  Past with(Past past, ThreadId thread, Position position);
};

struct Branch {
  Position at = 0;  ///< The decisions before this one stay.
  Decision decision;
  Past needs{};  ///< For an overtaking step: these come first.
};

struct Branches {
  Path path;
  Pasts pasts;
  std::vector<Branch> left;  ///< The last is tried first.

  [[nodiscard]] Path path_of(const Branch& branch) const;

  template <class Archive>
  void transfer(Archive& archive) {
    archive(path);
    archive(pasts.ends);
    archive(left);
  }
};

}  // namespace lockstep::detail::kernel
