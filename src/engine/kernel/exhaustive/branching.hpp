// What the two exhaustive strategies share. Each makes one run, and says where to branch from it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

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

/// What keeps a search finite.
enum class Bound : std::uint8_t { rounds, spurious_wakes, early_timeouts, seldom_picks };
inline constexpr std::array all_bounds{Bound::rounds, Bound::spurious_wakes, Bound::early_timeouts,
                                       Bound::seldom_picks};

/// Which runs an exhaustive search covers.
struct Bounds {
  std::optional<std::size_t> preemptions{};
  Clock clock = Clock::ordered;
  std::size_t rounds = 3;  ///< See `Strategy::rounds_in_full`.
  std::size_t spurious_wakes = 0;
  /// With `Clock::any` and no bound on preemptions: timeouts that fire while a thread could move.
  std::size_t early_timeouts = 2;
  std::size_t seldom_picks = ~std::size_t{0};
  /// Always so with no bound on preemptions. See `Schedule::is_systematic`.
  bool is_systematic = false;
  bool remembers_states = true;  ///< With a bound on preemptions.
  std::optional<Dependency> without{};

  std::size_t& of(Bound bound) { return this->*member_for(bound); }
  [[nodiscard]] std::size_t of(Bound bound) const { return this->*member_for(bound); }

 private:
  static std::size_t Bounds::* member_for(Bound bound) {
    return std::array{&Bounds::rounds, &Bounds::spurious_wakes, &Bounds::early_timeouts,
                      &Bounds::seldom_picks}[static_cast<std::size_t>(bound)];
  }
};

/// What keeps a search from being exact.
struct Doubts {
  /// A run did not follow its path, so the program has state that its steps do not declare.
  bool has_diverged = false;
  /// For each bound that may have hidden an execution: the first place where it did.
  std::array<std::optional<std::uint32_t>, all_bounds.size()> cuts{};

  [[nodiscard]] std::optional<std::uint32_t> cut_by(Bound bound) const {
    return cuts[static_cast<std::size_t>(bound)];
  }
  [[nodiscard]] bool has_cuts() const { return cuts != decltype(cuts){}; }
  void cut(Bound bound, std::uint32_t place) {
    if (!cut_by(bound)) cuts[static_cast<std::size_t>(bound)] = place;
  }

  Doubts& operator|=(const Doubts& more) {
    has_diverged = has_diverged || more.has_diverged;
    for (const Bound bound : all_bounds) {
      if (const auto place = more.cut_by(bound)) cut(bound, *place);
    }
    return *this;
  }
};

/// Keeps a loop from reading stale values for ever. Each function is about the running step.
class StaleAnswers {
 public:
  void add();
  /// Not if the thread is as it was at its last one here, nor after `most` of them.
  bool allow_another(std::size_t most, Doubts& doubts);

 private:
  struct Site {
    ThreadId thread;
    std::uint32_t place;
    const Cell* cell;
    std::size_t count = 0;
    std::uint64_t state = 0;
    std::size_t changes = 0;
  };
  Site& running_site();

  std::vector<Site> sites_;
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
    rounds_in_full = bounds.rounds;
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
  return thread.status == Status::ready && thread.intent.reach == Reach::end_of_run;
}

}  // namespace lockstep::detail::kernel
