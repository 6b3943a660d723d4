#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "lockstep/task.hpp"

namespace lockstep {

/// Names one task in one queue. A queue never gives the same ticket twice.
using Ticket = std::uint64_t;
inline constexpr Ticket no_ticket = 0;

namespace detail {
struct TaskQueueAccess;

/// What the library's own queues can do besides.
class ExceedsCapacity {
 public:
  ExceedsCapacity() = default;
  ExceedsCapacity(const ExceedsCapacity&) = delete;
  ExceedsCapacity& operator=(const ExceedsCapacity&) = delete;
  virtual ~ExceedsCapacity() = default;

  virtual Ticket push_beyond_capacity(Task& task) = 0;
  [[nodiscard]] virtual std::size_t capacity() const = 0;
};
}  // namespace detail

/// A queue of your own. It only stores: the pool does all the waiting and waking.
///
/// Every function is called from many threads, with no lock of the pool's held, and must appear
/// to happen at one instant. None may wait for a task or for room. A queue serves one pool at a
/// time: a second pool that is given it throws `std::invalid_argument`.
class TaskQueue {
 public:
  TaskQueue() = default;
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;
  virtual ~TaskQueue() = default;

  /// Moves `task` in. To refuse it, return `no_ticket` or throw, and leave it as it was.
  virtual Ticket push(Task& task) = 0;
  /// The task to run next, or an empty one if and only if the queue is empty.
  virtual Task pop() noexcept = 0;
  /// The task with this ticket, or an empty one if it is not in the queue.
  virtual Task remove(Ticket ticket) noexcept = 0;
  /// The tickets of the tasks that match.
  virtual std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) = 0;
  virtual std::size_t size() noexcept = 0;

 private:
  friend detail::TaskQueueAccess;
  std::atomic<bool> has_pool_{false};
};

}  // namespace lockstep

#endif
