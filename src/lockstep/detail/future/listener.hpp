// Who is told when a record is done or has ended, and in which order.
#pragma once

#include <atomic>
#include <cstdint>

#include "lockstep/detail/linked_list.hpp"
#include "lockstep/detail/platform/thread_mark.hpp"

namespace lockstep::detail {

/// A cancelled future is `done` at once, and its work may have `ended` later.
enum class Stage : std::uint8_t { done, ended };

template <Platform P>
class Due;

/// Lives inside whatever listens, and is in at most one list at a time: a record's or a `Due`.
template <Platform P>
class Listener {
 public:
  Listener() = default;
  Listener(Listener&&) = delete;

  /// Called under no lock. What becomes due meanwhile is added to `due`, and not called, so a long
  /// chain does not grow the stack.
  virtual void notify(Due<P>& due) = 0;

  Links<Listener> links;
  /// Written under that record's lock. Atomic, because it is read under the lock of another.
  std::atomic<const void*> listed_in{nullptr};
  Stage stage = Stage::done;
  bool wakes_thread = false;  ///< It is notified at once, ahead of all others.

 protected:
  ~Listener() = default;
};

/// Listeners that are due. Its destructor notifies them.
template <Platform P>
class Due {
 public:
  using List = LinkedList<Listener<P>>;

  /// `callable` is the task, if any, that ends with this object.
  explicit Due(const void* callable = nullptr) : callable_(callable) {}
  Due(Due&&) = delete;
  ~Due() {
    if (!empty()) notify_all();
  }

  void add(Listener<P>& listener) { first_.push_back(listener); }
  void add(List& listeners) {
    while (!listeners.empty()) {
      Listener<P>& listener = listeners.pop_front();
      if (listener.wakes_thread) {
        listener.notify(*this);
      } else {
        add(listener);
      }
    }
  }
  /// For a coroutine that goes on on this thread.
  void add_last(Listener<P>& listener) { last_.push_back(listener); }

  /// The task that has nothing left to do after the present listener, or null.
  [[nodiscard]] const void* ending_callable() const { return empty() ? callable_ : nullptr; }

  /// Notifies now all but those from `add_last`, and leaves those to `later`.
  void notify_first(Due& later) {
    while (!first_.empty()) first_.pop_front().notify(*this);
    later.last_.take_all_from(last_);
  }

  /// Call before this thread sleeps, since it may be waiting for a listener that it has put off.
  static void notify_those_put_off() {
    const Notifying* mark = innermost();
    if (mark != nullptr && mark->depth == deepest) mark->due.notify_each();
  }

 private:
  /// A listener may run the user's code, which may complete another future. Beyond this depth, the
  /// listeners of that one are left to the loop that is already running.
  static constexpr int deepest = 16;

  struct Notifying : ScopedMark<P> {
    Notifying(Due& its_due, int its_depth)
        : ScopedMark<P>(nullptr, MarkKind::notifying), due(its_due), depth(its_depth) {}
    Due& due;
    const int depth;
  };

  static const Notifying* innermost() {
    const auto is_ours = [](const ThreadMark& mark) { return mark.kind == MarkKind::notifying; };
    return static_cast<const Notifying*>(find_mark(P::thread_slot(), is_ours));
  }

  [[nodiscard]] bool empty() const { return first_.empty() && last_.empty(); }

  void notify_all() {
    const Notifying* outer = innermost();
    if (outer != nullptr && outer->depth == deepest) {
      outer->due.first_.take_all_from(first_);
      outer->due.last_.take_all_from(last_);
      return;
    }
    const Notifying mark(*this, outer != nullptr ? outer->depth + 1 : 1);
    notify_each();
  }

  void notify_each() {
    // [coroutines-go-last] A coroutine may run for long, or wait for a continuation that is not yet
    // queued.
    while (!empty()) (first_.empty() ? last_ : first_).pop_front().notify(*this);
  }

  const void* const callable_;
  List first_;
  List last_;
};

}  // namespace lockstep::detail
