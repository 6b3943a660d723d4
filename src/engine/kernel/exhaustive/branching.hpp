// What the two exhaustive strategies share. Each makes one run, and says where to branch from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "../outcome.hpp"
#include "../strategy.hpp"
#include "../thread.hpp"
#include "branches.hpp"

namespace lockstep::detail::kernel {

/// The dependencies between steps that the reduction knows. Only tests take one out, to see that
/// the search then misses something.
enum class Dependency : std::uint8_t {
  write_then_write,
  write_then_read,
  read_then_write,
  second_cell,
  lock_then_lock,
  unlock_then_lock,
  wake_then_woken,
  end_then_join,
  notify_then_spurious_wake,
  recheck_after_waking,
  timeout_then_any,
  clock_then_any,
};

/// Which runs an exhaustive search covers.
struct Bounds {
  std::optional<std::size_t> preemptions{};
  Clock clock = Clock::ordered;
  std::size_t spurious_wakes = 0;  ///< 0 or 1.
  /// With `Clock::any` and no bound on preemptions: timeouts that fire while a thread could move.
  std::size_t early_timeouts = 2;
  std::size_t seldom_picks = ~std::size_t{0};
  /// Always so with no bound on preemptions. See `Schedule::is_systematic`.
  bool is_systematic = false;
  bool remembers_states = true;  ///< With a bound on preemptions.
  std::optional<Dependency> without{};
};

/// What keeps a search from being exact.
struct Doubts {
  /// A run did not follow its path, so the program has state that its steps do not declare.
  bool has_diverged = false;
  /// Some rounds of a loop were not interleaved with other threads. See `Loop`.
  bool has_cut_loops = false;

  Doubts& operator|=(const Doubts& more) {
    has_diverged = has_diverged || more.has_diverged;
    has_cut_loops = has_cut_loops || more.has_cut_loops;
    return *this;
  }
};

class Branching : public Strategy {
 public:
  struct Findings {
    Branches branches;
    bool is_execution = true;  ///< If not, it only repeats what another run does.
    Doubts doubts;
  };

  /// Call once, after the last run of this path. The client may have made several.
  virtual Findings finish() = 0;

 protected:
  Branching(Path its_path, const Bounds& its_bounds)
      : path(std::move(its_path)), bounds(its_bounds) {
    clock = bounds.clock;
    is_systematic = bounds.is_systematic || !bounds.preemptions;
  }

  const Path path;
  const Bounds& bounds;
};

/// Whether the program could tell a spurious wake-up of this thread from none.
inline bool may_wake_spuriously(const Context& thread) {
  return thread.status == Status::waiting && thread.wait.shows_spurious_wakes;
}

/// The end of the run comes last, since any earlier end is the start of a longer run.
inline bool ends_run(const Context& thread) {
  return thread.status == Status::ready && thread.reach == Reach::end_of_run;
}

}  // namespace lockstep::detail::kernel
