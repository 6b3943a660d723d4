#pragma once

#include <atomic>
#include <cstdint>
#include <new>
#include <stop_token>
#include <utility>

#include "lockstep/detail/intrusive_list.hpp"
#include "lockstep/detail/queue/work_queue.hpp"
#include "lockstep/options.hpp"

namespace lockstep::detail {

/// One worker: its first task, its interrupt flag, and the lock that it holds while it runs a task.
/// The lock is not reentrant, so a task that calls `shutdown` or a setter cannot interrupt itself.
template <Platform P, WorkQueue<P> Queue>
class Worker : public Queue::Waiter {
 public:
  Worker(std::uint64_t number, ThreadSetup&& thread, Queue& queue)
      : setup(std::move(thread)), number_(number), queue_(queue) {}

  const ThreadSetup setup;
  Task first_task;
  // Guarded by the main lock.
  typename IntrusiveList<Worker>::Link set_link;
  bool joined_with_task = false;

  /// Releases the lock that the worker was born with, and gives up the first task.
  Task begin(Where where = Where::current()) {
    // Not a store: a worker that stays on as its own replacement begins a second time, when a
    // thread in `interrupt_if_idle` may hold its lock.
    State born = State::born;
    state_.compare_exchange_strong(born, State::idle);
    report(first_task ? EventKind::begin_with_task : EventKind::begin, where, first_task.tag());
    Task task = std::move(first_task);
    first_task.reset();
    return task;
  }

  void lock(Where where = Where::current()) {
    if (!try_lock()) {
      // A thread in `interrupt_if_idle` has the worker's lock, which it frees before the mutex.
      const Lock lock(mutex_);
      state_.store(State::busy);
    }
    report(EventKind::lock, where);
  }

  /// Counts a task as completed and releases the lock.
  void finish(Where where = Where::current()) {
    add_one(completed_);
    state_.store(State::idle);
    report(EventKind::finish, where);
  }

  /// Runs `task`, whose stop token, if it takes one, follows the interrupt flag. Each task has
  /// a token of its own, because a stop request cannot be taken back.
  void run(Task& task) {
    if (!TaskAccess::takes_stop_token(task)) {
      task();
      return;
    }
    const StopLink link(*this, stop_source_for(task));
    task(link.source.get_token());
  }

  void interrupt(Where where = Where::current()) {
    std::stop_source source(std::nostopstate);
    {
      const Lock lock(mutex_);
      source = raise_flag(EventKind::interrupt, where);
    }
    deliver(source);
  }

  void interrupt_if_started(Where where = Where::current()) {
    if (state_.load() == State::born) {
      report(EventKind::skip_unborn, where);
    } else {
      interrupt(where);
    }
  }

  /// "Idle" means that the worker's lock can be taken.
  bool interrupt_if_idle(Where where = Where::current()) {
    std::stop_source source(std::nostopstate);
    {
      const Lock lock(mutex_);
      State seen = State::idle;
      if (!state_.compare_exchange_strong(seen, State::held)) {
        report(seen == State::born ? EventKind::skip_unborn : EventKind::skip_busy, where);
        return false;
      }
      source = raise_flag(EventKind::interrupt_idle, where);
      state_.store(State::idle);
    }
    deliver(source);
    return true;
  }

  /// Clears the interrupt flag, and says whether it was set.
  bool clear_interrupt(Where where = Where::current()) {
    const bool was_set = this->take_interrupt();
    if (was_set) report(EventKind::clear_interrupt, where);
    return was_set;
  }

  [[nodiscard]] bool is_busy() const { return state_.load() == State::busy; }
  [[nodiscard]] std::uint64_t completed() const { return completed_.load(); }
  std::uint64_t take_completed() { return completed_.exchange(0); }

  // Extensions make one task of the executor's run none of the user's, or several.
  void count_users_task() { add_one(users_tasks_); }
  [[nodiscard]] std::uint64_t users_tasks() const { return users_tasks_.load(); }
  std::uint64_t take_users_tasks() { return users_tasks_.exchange(0); }

 private:
  /// The lock is free only when `idle`. `held` means that another thread is setting the flag.
  enum class State : std::uint8_t { born, idle, busy, held };

  /// Connects the interrupt flag to a stop source for the length of one task.
  struct StopLink {
    StopLink(Worker& owner, std::stop_source stop) : worker(owner), source(std::move(stop)) {
      const Lock lock(worker.mutex_);
      worker.stop_source_ = source;
      // The task has not seen the token yet, so it has no callbacks to run under the lock.
      if (worker.interrupted.load()) source.request_stop();
    }
    StopLink(StopLink&&) = delete;
    ~StopLink() {
      const Lock lock(worker.mutex_);
      // Not a move assignment, after which libstdc++ 12 still counts the old source.
      std::stop_source(std::nostopstate).swap(worker.stop_source_);
    }
    Worker& worker;
    std::stop_source source;
  };

  /// The task is accepted, so it must run even if there is no memory for a source of its own.
  /// Sharing is safe: only `shutdown_now` interrupts a busy worker, and that stops later tasks too.
  std::stop_source stop_source_for(Task& task) {
    try {
      return TaskAccess::stop_source(task);
    } catch (const std::bad_alloc&) {
      return spare_stop_source_;
    }
  }

  /// Only this thread writes a count, so it needs no atomic addition, which is slower.
  static void add_one(Atomic<P, std::uint64_t>& count) {
    count.store(count.load() + 1, std::memory_order_release);
  }

  bool try_lock() {
    State seen = State::idle;
    return state_.compare_exchange_strong(seen, State::busy);
  }

  std::stop_source raise_flag(EventKind kind, Where where) LOCKSTEP_REQUIRES(mutex_) {
    this->interrupted.store(true);
    report(kind, where);
    return stop_source_;
  }

  /// Outside the mutex, because stop callbacks are the user's code.
  void deliver(std::stop_source& source) {
    if (source.stop_possible()) P::request_stop(source);
    queue_.wake(*this);
  }

  void report(EventKind kind, Where where, std::uint32_t tag = 0) const {
    P::observe({.kind = kind, .where = where, .task = tag, .worker = number_});
  }

  const std::uint64_t number_;
  Queue& queue_;
  // [born-locked] A worker that has not begun needs no interrupt: it will read the run state.
  Atomic<P, State> state_{State::born};
  Atomic<P, std::uint64_t> completed_{0};
  Atomic<P, std::uint64_t> users_tasks_{0};
  std::stop_source spare_stop_source_;
  Mutex<P> mutex_;
  std::stop_source stop_source_ LOCKSTEP_GUARDED_BY(mutex_){std::nostopstate};
};

}  // namespace lockstep::detail
