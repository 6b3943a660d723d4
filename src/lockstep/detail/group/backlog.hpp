// The tasks of a strand or of an Asio context. They wait here, in order, and the pool's queue has
// *turns*: stand-ins, each of which opens to the first task that waits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "lockstep/detail/linked_list.hpp"
#include "lockstep/detail/platform/sleeper.hpp"
#include "lockstep/detail/pool/target.hpp"

namespace lockstep::detail {

template <Platform P>
class Backlog : public Target<P> {
 public:
  /// Up to `at_once` tasks run at a time, and `execute` refuses more than `capacity` that wait.
  Backlog(Target<P>* outer, int at_once, std::size_t capacity)
      : Target<P>(outer), outer_(outer), at_once_(at_once), capacity_(capacity) {
    this->is_serial = at_once == 1;
  }

  TaskHandle execute(Task& task, Record<P>* /*record*/) override {
    if (!task) throw std::invalid_argument("the task is empty");
    const Ref<Backlog> self(this->pool.wraps ? this : nullptr);
    this->wrap(task);
    add(task, Refused::if_full);
    return {};
  }

  Given give(Task& task, UnderWay kind, const void* /*after*/,
             Record<P>* /*record*/) noexcept override {
    Given given;
    given.refusal = attempt([&] {
      given.is_beyond_capacity =
          add(task, kind == UnderWay::accepted ? Refused::if_ended : Refused::if_shut_down);
    });
    if (given.refusal && kind == UnderWay::continuation) this->count_rejected();
    return given;
  }

  /// Takes the task whatever the pool's state. If it cannot run, it goes to `abandon`.
  void keep(Task& task) { add(task, Refused::never); }

  /// Waits until no task is running or being abandoned. None is afterwards.
  void close() {
    Sleeper<P> sleeper({});
    {
      const Lock lock(mutex_);
      is_closed_ = true;
      if (running_ + settling_ == 0) return;
      closer_ = &sleeper;
    }
    sleeper.sleep({});
  }

  /// Call after `close`.
  void destroy_tasks() {
    for (;;) {
      std::unique_ptr<Entry> entry;  // Its destructor may add another.
      const Lock lock(mutex_);
      if (waiting_.empty()) return;
      entry = take(waiting_.front());
    }
  }

 protected:
  /// For a running pool that has no thread or memory. True if it will call `serve_again`.
  virtual bool serve_later() { return false; }

  void serve_again() {
    {
      const Lock lock(mutex_);
      will_serve_again_ = false;
    }
    serve(/*ended=*/nullptr);
  }

  /// Tells somebody that `task` will not run. `cause` is null if it is dropped.
  virtual void abandon(Task& task, const std::exception_ptr& cause) {
    if (const auto pool = cause ? this->parts() : nullptr) return pool->callbacks.fail(task, cause);
    if (!TaskAccess::fail(task, cause)) this->report(or_cancelled(cause));
  }

 private:
  enum class Refused : std::uint8_t { if_full, if_shut_down, if_ended, never };

  struct Entry {
    explicit Entry(Task& given) : task(std::move(given)) {}
    Task task;
    Links<Entry> links;
    std::uint64_t number = 0;
    bool is_late = false;  ///< It came after a shutdown.
  };

  class Turn : public StandIn {
   public:
    explicit Turn(Backlog* backlog) : backlog_(backlog) {
      if (backlog_->is_counted()) backlog_->pool.turns_made.fetch_add(1);
    }
    Turn(Turn&&) noexcept = default;
    Turn& operator=(Turn&&) = delete;
    ~Turn() { fail(nullptr); }

    void open(Task& opened) {
      if (backlog_) Backlog::open(leave(), opened);
    }
    /// Only a queue of the user's could call it.
    void operator()() {
      Task task;
      open(task);
      if (task) task();
    }
    bool fail(const std::exception_ptr& error) {
      if (backlog_) leave()->turn_was_lost(error);
      return true;
    }

   private:
    Ref<Backlog> leave() {
      if (backlog_->is_counted()) backlog_->pool.turns_gone.fetch_add(1);
      return std::move(backlog_);
    }

    Ref<Backlog> backlog_;
  };

  /// A task that has its turn, which ends when this is destroyed.
  class Running : public Forwarding<Running> {
   public:
    Running(Ref<Backlog> backlog, std::unique_ptr<Entry> entry)
        : backlog_(std::move(backlog)), entry_(std::move(entry)) {}
    Running(Running&&) noexcept = default;
    Running& operator=(Running&&) = delete;
    ~Running() {
      if (!backlog_) return;
      {
        const Within<P> mark(backlog_->home());
        entry_.reset();
      }
      backlog_->serve(this);
    }

    void operator()(const std::stop_token& stop) {
      const Within<P> mark(backlog_->home());
      entry_->task(stop);
    }
    Task& inner() { return entry_->task; }

   private:
    Ref<Backlog> backlog_;
    std::unique_ptr<Entry> entry_;
  };

  Target<P>* home() { return this->is_serial ? this : outer_.get(); }
  [[nodiscard]] bool is_counted() const { return this->is_serial && outer_->is_bounded; }

  /// Says whether the backlog was full. If this throws, `task` is intact.
  bool add(Task& task, Refused when) {
    const RunState state = this->run_state();
    if (const auto pool = state == RunState::terminated ? this->parts() : nullptr) {
      if (pool->threads->were_lost_in_fork()) throw UsedAfterFork();
    }
    auto entry = std::make_unique<Entry>(task);
    entry->is_late = when == Refused::never && state != RunState::running;
    Ref<Backlog> self;  // Once it is unlocked, the task may run and destroy the caller's strand.
    std::uint64_t number = 0;
    TaskOptions options;
    bool is_full = false;
    {
      const Lock lock(mutex_);
      is_full = std::cmp_greater_equal(size_, capacity_);
      const bool goes_on = when == Refused::if_ended && state == RunState::shutdown && running_ > 0;
      const bool is_open = state == RunState::running || goes_on || when == Refused::never;
      if (is_open && !(is_full && when == Refused::if_full)) {
        entry->number = number = ++last_number_;
        waiting_.push_back(*entry.release());
        ++size_;
        if (!claim_turn(options)) return is_full;
        ++offering_;
      }
      self = this;
    }
    std::exception_ptr refusal;
    if (!entry) {
      refusal = give_turn(options, UnderWay::unbounded, nullptr);
      entry = end_offer(refusal && when != Refused::never ? number : 0);
      if (!entry) return is_full;
    }
    task = std::move(entry->task);
    if (when == Refused::if_full) this->count_rejected();
    if (refusal) std::rethrow_exception(refusal);
    if (state != RunState::running) std::rethrow_exception(shut_down_error());
    throw RejectedExecution("task rejected: the strand is full");
  }

  /// Takes back the entry with this number, if it still waits.
  std::unique_ptr<Entry> end_offer(std::uint64_t number) {
    std::unique_ptr<Entry> own;
    {
      const Lock lock(mutex_);
      --offering_;
      for (Entry* each = waiting_.empty() ? nullptr : &waiting_.front();
           !own && each != nullptr && each->number <= number;
           each = own ? nullptr : waiting_.after(*each)) {
        if (each->number == number) own = take(*each);
      }
      if (!is_unserved()) return own;
    }
    settle();
    return own;
  }

  /// True if the caller must give the pool a turn, with these options.
  bool claim_turn(TaskOptions& options) LOCKSTEP_REQUIRES(mutex_) {
    const int wanted = std::min(size_, at_once_ - running_);
    // [offered-turn-may-fail] The pool may yet refuse a turn that a caller is still offering. A
    // task that relied on that turn would be accepted, and never run.
    if (is_closed_ || wanted == 0 || turns_ - offering_ >= wanted) return false;
    ++turns_;
    options = TaskAccess::options(waiting_.front().task);
    return true;
  }

  std::exception_ptr give_turn(TaskOptions options, UnderWay kind, const void* after) {
    Task turn(Turn(this), options);
    std::exception_ptr refusal = outer_->give(turn, kind, after).refusal;
    if (refusal) TaskAccess::fail(turn, refusal);
    return refusal;
  }

  /// Gives the pool a turn if one is needed. `ended` is the task, if any, whose turn is over.
  void serve(const Running* ended) {
    TaskOptions options;
    {
      const Lock lock(mutex_);
      if (ended != nullptr) --running_;
      wake_closer();
      if (!claim_turn(options)) return;
    }
    give_turn(options, UnderWay::accepted, ended);
  }

  static void open(Ref<Backlog> self, Task& opened) {
    for (bool is_first = true;; is_first = false) {
      std::unique_ptr<Entry> entry;
      {
        const Lock lock(self->mutex_);
        --(is_first ? self->turns_ : self->running_);
        self->wake_closer();
        if (self->is_closed_ || self->waiting_.empty() || self->running_ == self->at_once_) return;
        entry = self->take(self->waiting_.front());
        ++self->running_;
        self->has_told_ = false;
      }
      if (entry->is_late) {
        self->abandon(entry->task, shut_down_error());
        continue;
      }
      const Within<P> mark(self->home());
      TaskAccess::open(entry->task);
      if (!entry->task) continue;
      const bool wants_token = TaskAccess::takes_stop_token(entry->task);
      const TaskOptions options = TaskAccess::options(entry->task);
      opened = own_task(Running(std::move(self), std::move(entry)), wants_token, options);
      return;
    }
  }

  void turn_was_lost(const std::exception_ptr& cause) {
    std::exception_ptr earlier = cause;
    {
      const Lock lock(mutex_);
      --turns_;
      std::swap(cause_, earlier);
    }
    settle();
  }

  [[nodiscard]] bool is_unserved() const LOCKSTEP_REQUIRES(mutex_) {
    return !waiting_.empty() && turns_ + running_ + offering_ == 0 && !is_closed_ &&
           !will_serve_again_;
  }

  /// If nothing will come for the tasks that wait, arranges that something does or abandons them.
  void settle() {
    const RunState state = this->run_state();
    LinkedList<Entry> lost;
    std::exception_ptr cause;
    bool tries_again = false;
    bool tells = false;
    {
      const Lock lock(mutex_);
      if (!is_unserved()) return;
      ++settling_;
      cause = cause_;
      will_serve_again_ = tries_again = !this->is_serial && state == RunState::running;
      tells = tries_again && !std::exchange(has_told_, true);
      while (!tries_again && !waiting_.empty()) lost.push_back(*take(waiting_.front()).release());
    }
    if (tells) this->report(or_cancelled(cause));
    const bool will_serve = tries_again && serve_later();
    while (!lost.empty()) {
      const std::unique_ptr<Entry> entry(&lost.pop_front());
      abandon(entry->task, entry->is_late            ? shut_down_error()
                           : state == RunState::stop ? nullptr
                                                     : cause);
    }
    const Lock lock(mutex_);
    if (tries_again && !will_serve) will_serve_again_ = false;
    --settling_;
    wake_closer();
  }

  std::unique_ptr<Entry> take(Entry& entry) LOCKSTEP_REQUIRES(mutex_) {
    --size_;
    return std::unique_ptr<Entry>(&waiting_.remove(entry));
  }

  void wake_closer() LOCKSTEP_REQUIRES(mutex_) {
    if (closer_ != nullptr && running_ + settling_ == 0) std::exchange(closer_, nullptr)->wake();
  }

  const Ref<Target<P>> outer_;
  const int at_once_;
  const std::size_t capacity_;
  ShortMutex<P> mutex_;
  LinkedList<Entry> waiting_ LOCKSTEP_GUARDED_BY(mutex_);
  std::uint64_t last_number_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
  int size_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
  int turns_ LOCKSTEP_GUARDED_BY(mutex_) = 0;     ///< That are neither opened nor lost.
  int offering_ LOCKSTEP_GUARDED_BY(mutex_) = 0;  ///< Callers whose turn may yet be refused.
  int running_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
  int settling_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
  std::exception_ptr cause_ LOCKSTEP_GUARDED_BY(mutex_);  ///< Of the last turn that was lost.
  bool is_closed_ LOCKSTEP_GUARDED_BY(mutex_) = false;
  bool will_serve_again_ LOCKSTEP_GUARDED_BY(mutex_) = false;
  bool has_told_ LOCKSTEP_GUARDED_BY(mutex_) = false;  ///< Of a lost turn, since a task last ran.
  Sleeper<P>* closer_ LOCKSTEP_GUARDED_BY(mutex_) = nullptr;
};

}  // namespace lockstep::detail
