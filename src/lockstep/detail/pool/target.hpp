// Where work is given, and where a thread is running it: a pool or a strand.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>

#include "lockstep/detail/pool/pool_parts.hpp"
#include "lockstep/detail/pool/stop_list.hpp"
#include "lockstep/detail/ref.hpp"

namespace lockstep::detail {

template <Platform P>
class Record;

/// What a task is that does not go to the rejection handler, which might run it under a destructor
/// or block a worker.
enum class UnderWay : std::uint8_t {
  continuation,  ///< A full pool refuses it, unless its policy is one of back-pressure.
  unbounded,     ///< A full pool queues it beyond the capacity. The caller counts a refusal.
  accepted,      ///< The same, and it goes on after `shutdown` if a worker's last act gives it.
};

struct Given {
  std::exception_ptr refusal{};  ///< Null if the task was taken. Otherwise the task is intact.
  Ticket ticket = no_ticket;     ///< Set if the task was queued.
  bool is_beyond_capacity = false;
};

/// Does not keep its pool alive.
template <Platform P>
class Target : public Counted {
 public:
  /// As `execute` or, with the task's record, as `submit`.
  virtual TaskHandle execute(Task& task, Record<P>* record) = 0;
  /// `after` is the callable, if any, that has nothing left to do after this call.
  virtual Given give(Task& task, UnderWay kind, const void* after = nullptr,
                     Record<P>* record = nullptr) noexcept = 0;
  /// Destroys the task, if it is still queued.
  virtual void take_back(Ticket /*ticket*/) {}

  /// Null if the pool is gone.
  [[nodiscard]] std::shared_ptr<PoolParts<P>> parts() const { return pool.parts_.lock(); }
  [[nodiscard]] bool is_pool() const { return &pool == this; }

  /// Call on the submitting thread.
  std::shared_ptr<Wrapped> wrap(Task& task) const {
    const auto alive = pool.wraps ? parts() : nullptr;
    return alive ? alive->callbacks.wrapper.wrap(task) : nullptr;
  }

  [[nodiscard]] RunState run_state() const {
    const auto alive = parts();
    if (!alive || alive->threads->were_lost_in_fork()) return RunState::terminated;
    const typename Threads<P>::Inside inside(*alive->threads, PoolCall::other);
    return alive->control.load().state;
  }

  void report(const std::exception_ptr& error) const {
    if (const auto alive = parts()) return alive->callbacks.report(error);
    print_error(error);
  }

  void count_rejected() const {
    if (const auto alive = parts()) alive->tasks.rejected.fetch_add(1);
  }

  /// That runs the tasks.
  Target& pool;
  /// Whether one task runs at a time.
  bool is_serial = false;

  // The rest is used only on a pool's own target, and the first four are set when the pool is made.
  bool wraps = false;
  bool holds_timers = false;
  bool is_bounded = false;
  std::shared_ptr<StopList<P>> stop_list;
  /// The stand-ins that strands have made, and those that have left the queue, if it is bounded.
  Atomic<P, std::uint64_t> turns_made{0};
  Atomic<P, std::uint64_t> turns_gone{0};

 protected:
  Target() : pool(*this), stop_list(std::make_shared<StopList<P>>()) {}
  explicit Target(Target* outer) : pool(outer->pool) {}

  std::weak_ptr<PoolParts<P>> parts_;
};

/// Marks a thread that runs work of `target`. With a null one, the work belongs to no pool, though
/// the thread does.
template <Platform P>
class Within : public ScopedMark<P> {
 public:
  explicit Within(Target<P>* of) : ScopedMark<P>(nullptr, MarkKind::within), target(of) {}

  /// The innermost that `matches`, or null.
  template <class Matches>
  static const Within* find(const Matches& matches) {
    return static_cast<const Within*>(find_mark(P::thread_slot(), [&](const ThreadMark& mark) {
      return mark.kind == MarkKind::within && matches(static_cast<const Within&>(mark));
    }));
  }
  static const Within* innermost() {
    return find([](const Within& /*any*/) { return true; });
  }
  /// The pool whose work this thread is doing, or null.
  static Target<P>* pool() {
    const Within* mark = find([](const Within& each) { return each.target != nullptr; });
    return mark != nullptr ? &mark->target->pool : nullptr;
  }

  /// Tells that pool's error handler, or else prints the error.
  static void report(const std::exception_ptr& error) {
    if (const Target<P>* own = pool()) return own->report(error);
    print_error(error);
  }

  Target<P>* const target;
  // Set by a worker, for the length of one task.
  const void* own_callable = nullptr;
  Task* next = nullptr;  ///< Where the task's last act may leave what the worker goes on with.
  /// Set while a group's waiter runs a subtask.
  Counted* subtask_queue = nullptr;
};

/// Whether `target` is a strand that is not running this thread's work.
template <Platform P>
bool is_outside_of(const Target<P>& target) {
  const auto is_it = [&](const Within<P>& mark) { return mark.target == &target; };
  return target.is_serial && Within<P>::find(is_it) == nullptr;
}

}  // namespace lockstep::detail
