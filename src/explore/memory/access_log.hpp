// The run's atomic accesses and sequentially consistent fences, in the order that they ran. That
// need not be the order in which they take effect.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "explore/memory/location.hpp"

namespace lockstep::explore {

/// What an access does at its location.
struct AtomicUse {
  bool reads = false;
  bool writes = false;
  bool is_seq_cst = false;
  bool was_declared_to_write = false;  ///< To the search, although it is a swap that fails.
};

struct Logged : AtomicUse {
  Location* location = nullptr;  ///< Null for a fence.
  /// The order of coherence at its location. See `rank_of`.
  std::size_t rank = 0;
  std::size_t previous = not_logged;  ///< At that location.
  std::size_t step = 0;               ///< As the kernel counts.
  ThreadId thread = 0;
  std::uint32_t time = 0;
  bool releases = false;  ///< Then what its thread does next has a later time.
  // Where the log has its thread's view before it, and with what it acquires.
  std::uint32_t view_before = 0;
  std::uint32_t view = 0;

  [[nodiscard]] bool is_fence() const { return location == nullptr; }
};

/// A store's rank is four times its number. Above it come the loads that read it, and then a store
/// that is only being tried.
inline std::size_t rank_of(const Store& store) { return 4 * store.number; }
inline constexpr std::size_t above_for_load = 1;
inline constexpr std::size_t above_for_trial = 2;

class AccessLog {
 public:
  AccessLog();

  /// Those before it are forgotten, so no access that needs the log may take effect before them.
  [[nodiscard]] std::size_t first() const { return first_; }
  [[nodiscard]] std::size_t last() const { return first_ + entries_.size() - 1; }
  [[nodiscard]] const Logged& at(std::size_t index) const { return entries_[index - first_]; }

  /// Call before adding what is not stale.
  void forget_if_long();
  /// Adds an access of the running thread. Call before it acquires or releases anything.
  Logged& add(Location* location, std::size_t rank, AtomicUse use);
  /// Call once the last has acquired.
  void note_acquired();
  /// Takes back an access that was only added to be tried.
  void remove_last();
  /// Says that the last takes effect before the store `missed`.
  void note_stale(const Store& missed);

  /// Whether `earlier` happens before `later`, which ran after it.
  [[nodiscard]] bool happens_before(const Logged& earlier, const Logged& later) const {
    return earlier.thread == later.thread || follows(later.view, earlier.thread, earlier.time);
  }
  /// Whether the view at this place in the log follows what `thread` did at `time`.
  [[nodiscard]] bool follows(std::uint32_t view, ThreadId thread, std::uint32_t time) const {
    return thread < times_[view] && time <= times_[view + 1 + thread];
  }

  /// The latest that is stale or not sequentially consistent.
  std::size_t last_weak = not_logged;
  /// The earliest that a later one takes effect before.
  std::size_t first_overtaken = SIZE_MAX;

 private:
  std::uint32_t add_view();

  std::size_t first_ = not_logged + 1;
  std::vector<Logged> entries_;
  std::vector<std::uint32_t> times_;  ///< For each view: their number, and then each thread's.
};

}  // namespace lockstep::explore
