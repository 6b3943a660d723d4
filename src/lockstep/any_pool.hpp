// A pool of either kind or a strand, for a function that takes one.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstddef>
#include <exception>
#include <stdexcept>
#include <utility>

#include "lockstep/promise.hpp"
#include "lockstep/thread_pool_executor.hpp"

namespace lockstep {

/// Refers to an ordinary pool, a scheduled pool or a strand, and converts from each. It may outlive
/// the pool, and then rejects every task.
template <detail::Platform P>
class BasicAnyPool {
 public:
  using Platform = P;

  template <detail::PoolOn<P> Pool>
  BasicAnyPool(const Pool& pool) : target_(detail::PoolAccess::target(pool)) {}
  // With no move, so that it always refers to something.
  BasicAnyPool(const BasicAnyPool&) = default;
  BasicAnyPool& operator=(const BasicAnyPool&) = default;
  ~BasicAnyPool() = default;

  // NOLINTBEGIN(modernize-use-nodiscard): most callers need neither the handle nor the future

  /// If this throws, the task never runs.
  TaskHandle execute(Task task) const { return target_->execute(task, nullptr); }

  /// As `execute`, with a future of the result.
  template <class F>
    requires detail::Runnable<std::decay_t<F>>
  BasicFuture<P, detail::ResultOf<F>> submit(F&& callable, TaskOptions options = {}) const {
    detail::Target<P>* const to = target();
    return detail::submit_job(
        to, std::forward<F>(callable), options,
        [to](Task& task, detail::Record<P>* job) { return to->execute(task, job); });
  }

  // NOLINTEND(modernize-use-nodiscard)

  /// 1 for a strand, and 0 once the pool is gone.
  [[nodiscard]] std::size_t core_pool_size() const {
    const auto pool = target_->parts();
    if (!pool) return 0;
    return target_->is_serial ? 1 : pool->limits.sizes().core;
  }

 protected:
  explicit BasicAnyPool(detail::Target<P>* target) : target_(target) {}

 private:
  friend detail::PoolAccess;
  [[nodiscard]] detail::Target<P>* target() const { return target_.get(); }

  detail::Ref<detail::Target<P>> target_;
};

namespace detail {
/// Completes its future when a worker comes to it, or when it is dropped.
template <Platform P>
class Room : public StandIn {
 public:
  explicit Room(Promised<P, void>* record) : record_(record) {}
  Room(Room&&) noexcept = default;
  Room& operator=(Room&&) = delete;
  ~Room() {
    if (record_) record_->set([] {});
  }

  void operator()() {}
  void open(Task& /*opened*/) {}
  static bool fail(const std::exception_ptr& /*error*/) { return true; }

 private:
  Ref<Promised<P, void>> record_;
};
}  // namespace detail

/// Gives `task` to the pool, whatever its policy, and never blocks. The future is done at once if
/// there was room, and otherwise when a worker is free to take the next task. So a coroutine that
/// awaits it goes at the pool's pace and holds no thread. Throws `RejectedExecution` after a
/// shutdown.
template <class Pool, class P = Pool::Platform>
[[nodiscard]] BasicFuture<P, void> execute_when_room(const Pool& pool, Task task) {
  if (!task) throw std::invalid_argument("the task is empty");
  const detail::Ref target(detail::PoolAccess::target(pool));
  auto* const record = new detail::Promised<P, void>(target.get());
  auto future = detail::FutureAccess::future(record);
  Task behind_it(detail::Room<P>(record), {.priority = task.priority()});
  target->wrap(task);
  const detail::Given given = target->give(task, detail::UnderWay::unbounded);
  if (given.refusal) {
    target->count_rejected();
    std::rethrow_exception(given.refusal);
  }
  if (given.is_beyond_capacity) target->give(behind_it, detail::UnderWay::unbounded);
  return future;
}

}  // namespace lockstep

#endif
