#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstdint>
#include <stdexcept>

#include "lockstep/detail/group/group_state.hpp"
#include "lockstep/thread_pool_executor.hpp"

namespace lockstep {

/// What a group does when a subtask throws.
enum class OnError : std::uint8_t { go_on, cancel };

/// Subtasks that a thread can wait for without starving the pool. The group keeps each one, and
/// asks the pool to fetch it. Whichever thread comes first runs the subtask: a worker, or the
/// thread in `wait`. So each runs exactly once, even if the pool is full or shut down, unless the
/// group is cancelled.
template <detail::Platform P>
class BasicTaskGroup {
 public:
  template <detail::PoolOn<P> Pool>
  explicit BasicTaskGroup(const Pool& pool, OnError on_error = OnError::go_on)
      : state_(detail::PoolAccess::target(pool), on_error == OnError::cancel) {}
  BasicTaskGroup(const BasicTaskGroup&) = delete;
  BasicTaskGroup& operator=(const BasicTaskGroup&) = delete;

  /// Waits, because subtasks may use the caller's stack. Subtasks that this runs see the stop token
  /// of the last `wait`. An error goes to the error handler.
  ~BasicTaskGroup() {
    if (const auto error = detail::attempt([this] { state_.wait_at_end(); }))
      state_.target().report(error);
  }

  /// Any thread may call it, the group's own subtasks included.
  void run(Task subtask) {
    if (!subtask) throw std::invalid_argument("the task is empty");
    state_.add(subtask);
  }

  template <class F, detail::Sentence = detail::not_a_task>
    requires(!std::convertible_to<F, Task> && !detail::Runnable<std::decay_t<F>>)
  void run(F&& subtask) = delete;

  /// Destroys the subtasks that have not begun and any that come later, and asks the rest to stop.
  /// If more are given after a `wait` has ended, the next `wait` throws `TaskCancelled`.
  void cancel() { state_.cancel(); }

  /// Runs the group's queued subtasks on this thread, waits for the others, and then throws the
  /// first error. False if `limit` came first. With a time limit, it runs only subtasks that no
  /// worker can. A subtask must not wait for its own group.
  bool wait(const WaitLimit& limit = {}) { return state_.wait(detail::Deadline<P>::of(limit)); }

 private:
  detail::GroupState<P> state_;
};

}  // namespace lockstep

#endif
