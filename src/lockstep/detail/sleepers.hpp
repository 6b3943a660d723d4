// Idle workers: how they go to sleep, and the three ways to wake one.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "lockstep/detail/lock.hpp"
#include "lockstep/detail/roster.hpp"

namespace lockstep::detail {

/// The part of a worker that waits.
template <Platform P>
struct Sleeper : std::enable_shared_from_this<Sleeper<P>> {
  Atomic<P, bool> interrupted{false};
  Atomic<P, bool> chosen{false};  ///< Taken off the roster, to be given a task or sent to look.
  // Guarded by the lock of `Sleepers`.
  Task gift;
  typename P::Condition wake;
  typename Roster<Sleeper>::Entry entry;

  /// Clears the interrupt flag, and says whether it was set.
  bool take_interrupt() { return interrupted.load() && interrupted.exchange(false); }
};

/// At most one idle worker is the *looker*: it is awake, and bound to look at the queue after it
/// gives up that role. While there is one, a new task needs no wake-up call.
template <Platform P>
class Sleepers {
 public:
  bool try_become_looker() { return !looking_.exchange(true); }
  void resign_as_looker() { looking_.store(false); }

  /// From here on `sleeper` can be chosen. It must call `sleep` next.
  void enrol(Sleeper<P>& sleeper) {
    const Lock lock(mutex_);
    roster_.add(sleeper.entry, sleeper.shared_from_this());
    count_.fetch_add(1);
  }

  /// Ends on being chosen (true), on an interrupt, or at `deadline`.
  bool sleep(Sleeper<P>& sleeper, Instant deadline, Where where) {
    const Lock lock(mutex_);
    while (deadline != Instant::min() && !sleeper.chosen.load() && !sleeper.interrupted.load()) {
      P::observe({EventKind::wait, where});
      if (!lock.wait(sleeper.wake, deadline)) break;
    }
    if (!roster_.remove(sleeper.entry)) return sleeper.chosen.exchange(false);
    count_.fetch_sub(1);
    return false;
  }

  /// Makes sure that someone will look at the queue, if anyone is idle.
  void wake_looker() {
    if (count_.load() == 0 || looking_.load()) return;
    std::shared_ptr<Sleeper<P>> sleeper;
    {
      const Lock lock(mutex_);
      if (roster_.members().empty() || !try_become_looker()) return;
      sleeper = choose();
    }
    sleeper->wake.notify_all();
  }

  bool hand_off(Task& task, Where where) {
    if (count_.load() == 0) return false;
    std::shared_ptr<Sleeper<P>> sleeper;
    {
      const Lock lock(mutex_);
      if (roster_.members().empty()) return false;
      sleeper = choose();
      sleeper->gift = std::move(task);
      P::observe({EventKind::hand_off, where, sleeper->gift.tag()});
    }
    sleeper->wake.notify_all();
    return true;
  }

  /// Call after setting the interrupt flag. The lock keeps the call from falling between the
  /// sleeper's last look at the flag and its wait.
  void wake_interrupted(Sleeper<P>& sleeper) {
    const Lock lock(mutex_);
    sleeper.wake.notify_all();
  }

 private:
  /// The most recent sleeper: its cache is warm, and the others get the chance to time out.
  std::shared_ptr<Sleeper<P>> choose() LOCKSTEP_REQUIRES(mutex_) {
    auto sleeper = roster_.remove(roster_.members().back()->entry);
    count_.fetch_sub(1);
    sleeper->chosen.store(true);
    return sleeper;
  }

  alignas(cache_line) Atomic<P, std::size_t> count_{0};
  Atomic<P, bool> looking_{false};
  Mutex<P> mutex_;
  Roster<Sleeper<P>> roster_ LOCKSTEP_GUARDED_BY(mutex_);
};

}  // namespace lockstep::detail
