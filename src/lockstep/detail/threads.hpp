#pragma once

#include <list>
#include <string>
#include <utility>

#include "lockstep/detail/lock.hpp"

namespace lockstep::detail {

/// Marks this thread, for a scope, as one that the termination of `pool` has to wait for.
template <Platform P>
class InsidePool {
 public:
  explicit InsidePool(const void* pool) : pool_(pool), outer_(P::thread_slot()) {
    P::thread_slot() = this;
  }
  InsidePool(const InsidePool&) = delete;
  InsidePool& operator=(const InsidePool&) = delete;
  ~InsidePool() { P::thread_slot() = outer_; }

  static bool holds_for(const void* pool) {
    for (const void* next = P::thread_slot(); next != nullptr;) {
      const auto& mark = *static_cast<const InsidePool*>(next);
      if (mark.pool_ == pool) return true;
      next = mark.outer_;
    }
    return false;
  }

 private:
  const void* pool_;
  const void* outer_;
};

/// Owns the thread handles. Each thread, as it ends, joins the one that ended before it, so a
/// long-lived pool holds at most one finished thread.
template <Platform P>
class Threads {
 public:
  /// `body` must keep this object alive for as long as it exists itself.
  template <class Body>
  void start(const std::string& name, Body body) {
    // Held across the start, so that a short thread cannot end before its handle is stored.
    const Lock lock(mutex_);
    const auto handle = running_.emplace(running_.end());
    try {
      *handle = P::start_thread(name, [this, handle, body = std::move(body)] {
        body();
        hand_in(handle).join();
      });
    } catch (...) {
      running_.erase(handle);
      throw;
    }
  }

  void join_all() { await_last().join(); }

 private:
  using Thread = typename P::Thread;

  /// Returns the thread that ended before this one.
  Thread hand_in(typename std::list<Thread>::iterator handle) {
    const Lock lock(mutex_);
    Thread previous = std::exchange(last_ended_, std::move(*handle));
    running_.erase(handle);
    if (running_.empty()) none_running_.notify_all();
    return previous;
  }

  Thread await_last() {
    const Lock lock(mutex_);
    while (!running_.empty()) lock.wait(none_running_);
    return std::move(last_ended_);
  }

  Mutex<P> mutex_;
  typename P::Condition none_running_;
  std::list<Thread> running_ LOCKSTEP_GUARDED_BY(mutex_);
  Thread last_ended_ LOCKSTEP_GUARDED_BY(mutex_);
};

}  // namespace lockstep::detail
