// A pool's threads, from their start until they are joined.
#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <utility>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/platform/thread_mark.hpp"

namespace lockstep::detail {

/// Each thread shares in owning this, since it may outlive the executor.
template <Platform P>
class Threads : public std::enable_shared_from_this<Threads<P>> {
  using Mark = ThreadMark;

 public:
  explicit Threads(std::size_t stack_size) : settings_(stack_size) {}

  /// Marks this thread, for a scope, as one that the pool's termination may be waiting for. The
  /// user's code that it runs meanwhile must not wait for that termination in turn.
  class Inside {
   public:
    Inside(const Threads& threads, PoolCall call) : slot_(threads.slot_()), mark_{&threads, slot_} {
      slot_ = &mark_;
      P::observe({.kind = EventKind::call_begins, .call = call});
    }
    Inside(Inside&&) = delete;
    ~Inside() {
      P::observe({EventKind::call_ends});
      slot_ = mark_.outer;
    }

   private:
    const void*& slot_;
    Mark mark_;
  };

  [[nodiscard]] bool caller_is_inside() const { return caller_has_mark(this); }
  /// Also true in the destructors of the thread's own variables, after its worker has left.
  [[nodiscard]] bool caller_is_pool_thread() const { return caller_has_mark(&own_thread_); }
  [[nodiscard]] bool were_lost_in_fork() const { return forks_.has_forked(); }

  /// `most_workers` is the pool's maximum size.
  template <class Body>
  void start(const std::string& name, PoolCall call, std::size_t most_workers, Body body,
             Where where = Where::current()) {
    forks_.arm();
    // Allocated here and spliced in later, so that nothing can fail once the thread runs.
    std::list<Thread> added(1);
    const auto handle = added.begin();
    Task run = [this, call, most_workers, body = std::move(body)] {
      slot_() = &own_thread_;
      const Inside inside(*this, call);
      wait_for_ending_threads(most_workers);
      body();
    };
    Task last = [self = this->shared_from_this(), handle] { self->end(handle); };
    // Held across the start, so that a short thread cannot end before its handle is stored.
    const Lock lock(mutex_);
    *handle = P::start_thread(name, std::move(run), std::move(last), settings_);
    live_.splice(live_.end(), added);
    P::observe(
        {call == PoolCall::worker ? EventKind::start_thread : EventKind::start_with_task, where});
  }

  void join_all() { take_last_when_all_end().join(); }

 private:
  using Thread = typename P::Thread;

  /// Threads that have left the pool may still be running slow destructors. If new ones went to
  /// work regardless, tasks that throw could replace workers faster than they end, without bound.
  /// The wait is limited because such a destructor may itself be waiting for a task.
  void wait_for_ending_threads(std::size_t most_workers) {
    const Instant deadline = deadline_after<P>(std::chrono::seconds(1));
    const Lock lock(mutex_);
    while (live_.size() > (2 * most_workers) + 4) {
      if (!lock.wait(ended_, deadline)) return;
    }
  }

  /// A thread's last act. Each thread joins the thread that ended before it, so a long-lived pool
  /// holds at most one finished thread. The joined thread has run all of the user's code already,
  /// so the join is brief.
  void end(typename std::list<Thread>::iterator handle) {
    slot_() = nullptr;
    for (Thread previous;; previous.join()) {
      const Lock lock(mutex_);
      if (std::exchange(has_unjoined_, false)) {
        previous = std::move(unjoined_);
        continue;
      }
      unjoined_ = std::move(*handle);
      has_unjoined_ = true;
      live_.erase(handle);
      ended_.notify_all();
      return;
    }
  }

  Thread take_last_when_all_end() {
    const Lock lock(mutex_);
    while (!live_.empty()) lock.wait(ended_);
    has_unjoined_ = false;
    return std::move(unjoined_);
  }

  bool caller_has_mark(const void* subject) const {
    return find_mark_of(slot_(), subject) != nullptr;
  }

  /// A plugin may have a `thread_slot` of its own. All that use this pool must agree on one, so it
  /// is that of the code which made the pool.
  const void*& (*const slot_)() = &P::thread_slot;
  /// The first mark of each of our threads. Its subject is itself, since `Inside` uses `this`.
  const Mark own_thread_{.subject = &own_thread_};
  const typename P::ThreadSettings settings_;
  typename P::ForkDetector forks_;
  Mutex<P> mutex_;
  typename P::Condition ended_;
  std::list<Thread> live_ LOCKSTEP_GUARDED_BY(mutex_);
  Thread unjoined_ LOCKSTEP_GUARDED_BY(mutex_);
  bool has_unjoined_ LOCKSTEP_GUARDED_BY(mutex_) = false;
};

}  // namespace lockstep::detail
