// What the threads of one round share: seeded decisions, a count of who can move, and the recorder.
//
// Outside the recorder everything here is relaxed. It must order nothing, or it would hide races
// from ThreadSanitizer.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>

#include "check/judge/monitor.hpp"
#include "check/parts/relaxed_counter.hpp"
#include "engine/kernel/random.hpp"

namespace lockstep::stress {

inline constexpr auto relaxed = std::memory_order_relaxed;

class Round {
 public:
  /// With a monitor the round is recorded: a thread holds the recorder's lock from each operation
  /// of the platform to its next, so the model sees events in the order that they happened.
  Round(std::uint64_t seed, std::uint32_t failing_starts, check::Monitor* model);
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  ~Round();

  static Round& current() { return *active; }

  /// One for each thread of the round.
  struct Member {
    check::ThreadId id = 0;
    kernel::Random random{0};
    bool quiet = false;
  };
  static thread_local Member me;

  /// Called by the thread that starts another, and then by the new one at its two ends.
  check::ThreadId admit();
  void enter(check::ThreadId id);
  void exit();

  /// Round each operation: compare with the model, let go of the recorder, and perhaps give way.
  void pause() const;
  void resume() const;

  void await_rest() const;
  bool start_fails();

  check::Monitor* const monitor;
  std::function<void()> compare_with_model;
  check::RelaxedCounter
      moving;  ///< Threads that are not in an endless wait that nobody has notified.
  check::RelaxedCounter failed_starts;
  std::atomic<std::int64_t> clock{0};  ///< Jumps forward when a timeout fires.

 private:
  static Round* active;

  const std::uint64_t seed_;
  const std::size_t yield_odds_;
  check::RelaxedCounter threads_;
  check::RelaxedCounter starts_that_may_fail_;
  mutable std::mutex recorder_;
};

/// Runs `scenario` once on real threads, and returns how many tasks it gave to the pool.
std::uint64_t play(const check::Scenario& scenario, std::uint64_t seed, bool recorded,
                   const std::string& bug);

/// Reports the round and ends the process: threads that are stuck cannot be taken back.
[[noreturn]] void fail(const model::Breach& breach);

}  // namespace lockstep::stress
