// The one record of a piece of work: its future's state, and the base of its task and its
// listeners. spec/work.md says who may touch each field.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "lockstep/detail/future/listener.hpp"
#include "lockstep/detail/platform/sleeper.hpp"
#include "lockstep/detail/pool/target.hpp"
#include "lockstep/detail/task/kept_callable.hpp"

namespace lockstep::detail {

/// What a cancellation asks to stop.
enum class Stop : std::uint8_t {
  nothing,
  task,
  inputs,  ///< The task, and behind it all the work that nothing else waits for.
};

template <Platform P>
class Record : public Counted {
 public:
  explicit Record(Target<P>* target = nullptr) : target_(target) { forks_.arm(); }
  Record(Record&&) = delete;
  ~Record() override { release_exception(error_); }

  // ---- For whoever has a future ----

  [[nodiscard]] bool is_done() const { return is(done); }
  [[nodiscard]] bool is_cancelled() const { return is(cancelled); }
  [[nodiscard]] bool has_reached(Stage stage) const { return is(flag_of(stage)); }
  /// Requires `is_done`, and not `is_cancelled`.
  [[nodiscard]] const std::exception_ptr& error() const { return error_; }
  /// Requires `is_done`.
  [[nodiscard]] bool has_failed() const { return is_cancelled() || error_; }
  /// Requires `is_done`.
  void throw_if_failed() const {
    if (is_cancelled()) throw TaskCancelled();
    if (error_) std::rethrow_exception(error_);
  }

  /// False if `deadline` came first.
  bool wait(Stage stage, const Deadline<P>& deadline, Where where) {
    if (has_reached(stage)) return true;
    if (stage == Stage::ended && find_mark_of(P::thread_slot(), running_mark()) != nullptr)
      throw std::logic_error("await_end in its own task would never end");
    Due<P>::notify_those_put_off();
    if (P::spin_until([&] { return has_reached(stage); })) return true;
    if (forks_.has_forked()) throw UsedAfterFork();
    return sleep(stage, deadline, where);
  }

  /// False if the future is done. With `if_unwanted`, also if anything else waits for it.
  bool cancel(Stop stop, Due<P>& due, bool if_unwanted = false) {
    const Ref<Record> self(this);  // The callable's destructor may destroy the caller's future.
    typename Due<P>::List listeners;
    std::stop_source source(std::nostopstate);
    Flags before = 0;
    {
      const Lock lock(mutex_);
      before = flags_.load();
      if (if_unwanted && (!listeners_.empty() || !can_be_stopped())) return false;
      if ((before & (done | setting)) == 0) {
        if ((before & claimed) != 0) ++holds_;
        const Flags asked = stop == Stop::inputs ? stop_asked | stops_inputs : stop_asked;
        set(claimed | done | cancelled | (stop == Stop::nothing ? 0 : asked), listeners);
        if (stop != Stop::nothing) source = stop_;
      }
    }
    // A promise has told its caller that the value is delivered, or soon will.
    if ((before & setting) != 0) sleep(Stage::done);
    if ((before & (done | setting)) != 0) return false;
    // The source is this task's own, so the request cannot reach the worker's next task.
    if (source.stop_possible()) P::request_stop(source);
    const bool has_begun = (before & claimed) != 0;
    // [cancel-leaves-running] A task that has begun is using its captures, and ends by itself.
    if (!has_begun) destroy_callable();
    leave_queue();
    interrupt(has_begun, due);
    release_hold(0, listeners);
    due.add(listeners);
    return true;
  }

  /// Made by the first call, so that work which never asks does not pay for it.
  std::stop_source stop_source() {
    const Lock lock(mutex_);
    if (stop_.stop_possible()) return stop_;
    stop_ = std::stop_source();
    if (is(stop_asked)) stop_.request_stop();  // It has no callbacks to run under the lock.
    return stop_;
  }

  /// Where a coroutine that is on no pool goes on after it has awaited this. It may be null.
  virtual Ref<Target<P>> pool() { return target_ ? &target_->pool : nullptr; }

  // ---- For listeners ----

  /// False, and `listener` is not listed, if `stage` has been reached or `unless()` holds.
  template <class Unless = bool (*)()>
  bool listen(Listener<P>& listener, Stage stage, Unless unless = [] { return false; }) {
    const Lock lock(mutex_);
    listener.stage = stage;
    // [listen-then-look] Under the lock, or a listener that came just too late would never be
    // called.
    if (has_reached(stage) || unless()) return false;
    listener.listed_in.store(this, std::memory_order_relaxed);
    listeners_.push_back(listener);
    return true;
  }

  /// False if `listener` is not listed here for `stage`.
  bool stop_listening(Listener<P>& listener, Stage stage) {
    const Lock lock(mutex_);
    if (listener.listed_in.load(std::memory_order_relaxed) != this || listener.stage != stage)
      return false;
    listeners_.remove(listener).listed_in.store(nullptr, std::memory_order_relaxed);
    return true;
  }

  // ---- For whoever does the work ----

  /// Whoever claims the record owns its callable and its result, and must call `finish`.
  bool claim() {
    const Lock lock(mutex_);
    return !is(claimed) && (add_flags(claimed), true);
  }

  /// Requires `claim`, and ends it. False if the task threw.
  virtual bool run(const std::stop_token& /*outside*/, Due<P>& /*due*/) { return true; }

  /// Requires `claim`, and ends it with `error` or, if that is null, as cancelled.
  virtual void give_up(std::exception_ptr error, Due<P>& due) {
    const Flags outcome = error ? 0 : cancelled;
    error_ = std::move(error);
    finish(due, outcome);
  }

  /// Call once the task is queued. Cancelling then takes it out again.
  void take_back_if_cancelled(Ticket ticket) {
    {
      const Lock lock(mutex_);
      ticket_ = ticket;
      if (!is_cancelled()) return;
    }
    leave_queue();
  }

  // A coroutine's record keeps `calls` until it ends, and gives `to` an error that nobody will get.
  virtual void keep_until_ended(KeptCalls& /*calls*/) {}
  virtual void report_error_to(Target<P>* /*to*/) {}

 protected:
  using Flags = std::uint8_t;
  static constexpr Flags claimed = 1, setting = 2, done = 4, cancelled = 8, ended = 16,
                         stop_asked = 32, stops_inputs = 64, merged = 128;

  [[nodiscard]] bool is(Flags any_of) const { return (flags_.load() & any_of) != 0; }
  void add_flags(Flags more) LOCKSTEP_REQUIRES(mutex_) {
    flags_.store(flags_.load() | more, std::memory_order_release);
  }

  /// Undoes `claim`. False if the future was cancelled in the meantime.
  bool unclaim() {
    const Lock lock(mutex_);
    return !is(done) && (flags_.store(0, std::memory_order_release), true);
  }

  /// Requires `claim`. A future that was cancelled in the meantime stays so.
  void finish(Due<P>& due, Flags outcome = 0) {
    destroy_callable();  // First, so that whoever gets the result finds the captures released.
    release_hold(done | outcome, due);
  }

  void destroy_callable() {
    const ScopedMark<P> mark(running_mark());
    release_callable();
  }

  /// Keeps the record from ending. The caller also needs a reference.
  void add_hold() {
    const Lock lock(mutex_);
    ++holds_;
  }
  void release_hold(Flags flags, Due<P>& due) {
    typename Due<P>::List listeners;
    release_hold(flags, listeners);
    due.add(listeners);
  }

  bool sleep(Stage stage, const Deadline<P>& deadline = {}, Where where = Where::current()) {
    Waiter waiter(deadline);
    try {
      if (!listen(waiter, stage) || waiter.sleep(deadline, where)) return true;
    } catch (...) {  // The simulator unwinds a thread that would never wake.
      stop_listening(waiter, stage);
      throw;
    }
    // If it is no longer listed, another thread is about to wake it.
    return !stop_listening(waiter, stage) && waiter.sleep({}, where);
  }

  void leave_queue() {
    Ticket ticket = no_ticket;
    if (target_) {
      const Lock lock(mutex_);
      ticket = std::exchange(ticket_, no_ticket);
    }
    if (ticket != no_ticket) target_->take_back(ticket);
  }

  virtual void release_callable() {}
  /// Called once by `cancel`, which has a hold.
  virtual void interrupt(bool /*has_begun*/, Due<P>& /*due*/) {}
  /// Called once, when the record has ended.
  virtual void release_inputs() {}
  /// Called under the lock. Whether cancelling would stop any work.
  [[nodiscard]] virtual bool can_be_stopped() const { return true; }
  /// The subject of the mark of a thread that is doing this work.
  [[nodiscard]] virtual const void* running_mark() const { return this; }

  const Ref<Target<P>> target_;
  std::exception_ptr error_;
  std::stop_source stop_{std::nostopstate};  ///< Set once, in a constructor or under the lock.

 private:
  struct Waiter final : Listener<P>, Sleeper<P> {
    explicit Waiter(const Deadline<P>& deadline) : Sleeper<P>(deadline) {
      this->wakes_thread = true;
    }
    void notify(Due<P>& /*due*/) override { this->wake(); }
  };

  static Flags flag_of(Stage stage) { return stage == Stage::done ? done : ended; }

  /// Adds `flags`, and moves to `reached` the listeners that were waiting for them.
  void set(Flags flags, Due<P>::List& reached) LOCKSTEP_REQUIRES(mutex_) {
    add_flags(flags);
    for (Listener<P>* next = listeners_.empty() ? nullptr : &listeners_.front(); next != nullptr;) {
      Listener<P>& listener = *std::exchange(next, listeners_.after(*next));
      if ((flags & flag_of(listener.stage)) == 0) continue;
      listener.listed_in.store(nullptr, std::memory_order_relaxed);
      reached.push_back(listeners_.remove(listener));
    }
  }

  void release_hold(Flags flags, Due<P>::List& reached) {
    {
      const Lock lock(mutex_);
      if (--holds_ == 0) flags |= ended;
      if (flags != 0) set(flags, reached);
    }
    if ((flags & ended) != 0) release_inputs();
  }

  LinkedList<Listener<P>> listeners_ LOCKSTEP_GUARDED_BY(mutex_);
  Ticket ticket_ LOCKSTEP_GUARDED_BY(mutex_) = no_ticket;
  typename P::ForkDetector forks_;
  Atomic<P, Flags> flags_{0};
  /// What is under way on the record's behalf: its claim, its inputs and a `cancel`.
  std::uint8_t holds_ LOCKSTEP_GUARDED_BY(mutex_) = 1;

 protected:
  mutable ShortMutex<P> mutex_;
};

}  // namespace lockstep::detail
