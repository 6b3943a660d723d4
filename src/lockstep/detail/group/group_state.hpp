// A group's subtasks. One that has not begun is with the pool, or else left to the waiter.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "lockstep/detail/group/subtask_queue.hpp"
#include "lockstep/detail/group/subtask_stop.hpp"

namespace lockstep::detail {

/// The lock of its queue guards all that changes. Once a thread has ended the last subtask and
/// unlocked, the waiter may destroy this object.
template <Platform P>
class GroupState {
 public:
  struct Subtask {
    Subtask(Task& given, GroupState& its_group) : task(std::move(given)), group(its_group) {}
    Task task;
    GroupState& group;
    Links<Subtask> links;
    Links<Subtask> in_queue;
    Ticket unused_fetch = no_ticket;  ///< For whoever took the subtask to take back.
  };
  using Queue = SubtaskQueue<P, GroupState>;

  GroupState(Target<P>* of, bool cancels_at_error)
      : queue_(queue_for(of)), cancels_at_error_(cancels_at_error) {}

  [[nodiscard]] Target<P>& target() const { return *queue_->target; }

  void add(Task& task) {
    target().wrap(task);
    auto subtask = std::make_unique<Subtask>(task, *this);
    typename Queue::FetchId fetch;
    Ref<Queue> queue;
    {
      const Lock lock(queue_->mutex);
      if (is_cancelled_) {
        has_dropped_late_ = has_dropped_late_ || was_waited_for_;
        return;
      }
      if (!stop_ && TaskAccess::takes_stop_token(subtask->task))
        stop_.emplace(target().pool.stop_list, std::stop_source());
      fetch = queue_->add(*subtask);
      with_pool_.push_back(*subtask.release());
      ++unfinished_;
      wake_waiters();
      if (fetch.number != 0) queue = queue_;
    }
    if (queue) queue->send(fetch);
  }

  void cancel() {
    LinkedList<Subtask> dropped;
    std::stop_source source(std::nostopstate);
    {
      const Lock lock(queue_->mutex);
      is_cancelled_ = true;
      dropped.take_all_from(left_to_waiter_);
      while (!with_pool_.empty()) dropped.push_back(*take_newest().release());
      if (stop_) source = stop_->source();
    }
    if (source.stop_possible()) P::request_stop(source);
    while (!dropped.empty()) {
      std::unique_ptr<Subtask> subtask(&dropped.pop_front());
      take_fetch_back(*subtask);
      finish(std::move(subtask), nullptr);
    }
  }

  bool wait(const Deadline<P>& deadline) {
    if (deadline.stop.stop_possible()) {
      const Lock lock(queue_->mutex);
      last_stop_ = deadline.stop;
    }
    return wait(deadline, deadline);
  }

  /// No other thread is waiting by now.
  void wait_at_end() { wait({}, {.stop = std::move(last_stop_)}); }

  // For the queue. The first two are called under its lock.

  void worker_takes(Subtask& subtask) { with_pool_.remove(subtask); }
  void leave_to_waiter(Subtask& subtask) {
    left_to_waiter_.push_back(subtask);
    wake_waiters();
  }
  /// `owed` is a fetch to send when the task ends.
  static Task as_task(Subtask& subtask, Queue::FetchId owed) {
    subtask.unused_fetch = no_ticket;
    return own_task(Running(subtask, owed), TaskAccess::takes_stop_token(subtask.task),
                    TaskAccess::options(subtask.task));
  }

 private:
  /// A subtask that a worker has taken.
  class Running : public OwnCallable {
   public:
    Running(Subtask& subtask, Queue::FetchId owed) : subtask_(&subtask), owed_(owed) {}
    Running(Running&&) noexcept = default;
    Running& operator=(Running&&) = delete;
    ~Running() {
      if (!subtask_) return;
      GroupState& group = subtask_->group;
      const Ref<Queue> queue = owed_.number != 0 ? group.queue_ : nullptr;
      if (has_begun_) {
        group.finish(std::move(subtask_), std::move(error_));
      } else {
        group.give_back(std::move(subtask_));
      }
      if (queue) queue->send(owed_, this);
    }

    void operator()(const std::stop_token& stop) {
      has_begun_ = true;
      subtask_->group.run(*subtask_, stop, error_, has_failed_);
    }
    [[nodiscard]] bool has_failed() const { return has_failed_; }
    [[nodiscard]] std::stop_source stop_source() const { return subtask_->group.stop_source(); }

   private:
    std::unique_ptr<Subtask> subtask_;
    Queue::FetchId owed_;
    std::exception_ptr error_;
    bool has_begun_ = false;
    bool has_failed_ = false;
  };

  /// A thread in `wait` that has nothing to run.
  struct Waiter : Sleeper<P> {
    Waiter(GroupState& its_group, const Deadline<P>& deadline)
        : Sleeper<P>(deadline), group(its_group), pool(group.target().parts()) {
      if (pool) worker.emplace(pool->waiting_workers, wake_it);
    }
    Waiter(const Waiter&) = delete;
    Waiter(Waiter&&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    Waiter& operator=(Waiter&&) = delete;
    ~Waiter() {
      const Lock lock(group.queue_->mutex);
      if (is_listed) group.waiters_.remove(*this);
    }

    GroupState& group;
    const std::shared_ptr<PoolParts<P>> pool;
    const std::function<void()> wake_it = [this] { this->wake(); };
    std::optional<typename WaitingWorkers<P>::Waiter> worker;
    Links<Waiter> links;
    bool is_listed = false;
  };

  static Queue* queue_for(Target<P>* target) {
    const Within<P>* mark = Within<P>::innermost();
    const bool is_nested =
        mark != nullptr && mark->target == target && mark->subtask_queue != nullptr;
    return is_nested ? static_cast<Queue*>(mark->subtask_queue) : new Queue(target);
  }

  /// `heeded` is the limit that the subtasks which this thread runs are told of.
  bool wait(const Deadline<P>& deadline, const Deadline<P>& heeded) {
    const bool is_outside = is_outside_of(target());
    bool is_over = false;
    std::exception_ptr error;
    while (auto subtask = next_for_waiter(deadline, is_outside, is_over, error)) {
      take_fetch_back(*subtask);
      if (is_outside) {  // The strand has refused it, and it may not run beside the strand's tasks.
        finish(std::move(subtask), or_cancelled(nullptr));
      } else if (!TaskAccess::takes_stop_token(subtask->task)) {
        run_here(std::move(subtask), {});
      } else {
        // [subtask-sees-stop] Otherwise it could keep the pool from ending after `shutdown_now`.
        const SubtaskStop<P> stop(stop_source().get_token(), heeded);
        run_here(std::move(subtask), stop.token());
        // The subtask may have given up for that reason.
        if (is_past<P>(deadline.at)) return false;
      }
    }
    if (error) std::rethrow_exception(error);
    return is_over;
  }

  /// Waits for a subtask that this thread should run. Null at `deadline`, or if all have ended.
  /// Then it sets `is_over`, and `error` if there is one.
  std::unique_ptr<Subtask> next_for_waiter(const Deadline<P>& deadline, bool is_outside,
                                           bool& is_over, std::exception_ptr& error) {
    for (std::optional<Waiter> waiter;;) {
      const bool has_come = deadline.has_come();
      // A subtask may outlast a time limit, so such a wait leaves it to a worker if one is free.
      const bool may_help =
          !is_outside && (deadline.at == never || target().is_serial ||
                          (waiter && waiter->worker && waiter->worker->is_released()));
      {
        const Lock lock(queue_->mutex);
        if (unfinished_ == 0) {
          is_over = true;
          error = take_error();
          return nullptr;
        }
        if (has_come) return nullptr;
        if (!left_to_waiter_.empty())
          return std::unique_ptr<Subtask>(&left_to_waiter_.remove(left_to_waiter_.back()));
        // [waiter-runs-subtasks] Every worker may be in a `wait` like this one.
        if (may_help && !with_pool_.empty()) return take_newest();
        if (waiter && !std::exchange(waiter->is_listed, true)) waiters_.push_back(*waiter);
      }
      if (!waiter) {
        waiter.emplace(*this, deadline);
      } else {
        P::spin_until([&] { return waiter->is_woken(); });
        waiter->sleep(deadline);
      }
    }
  }

  /// Workers take the oldest, which in a recursion is the largest.
  std::unique_ptr<Subtask> take_newest() {
    Subtask& subtask = with_pool_.remove(with_pool_.back());
    subtask.unused_fetch = queue_->remove(subtask);
    return std::unique_ptr<Subtask>(&subtask);
  }

  void take_fetch_back(const Subtask& subtask) const {
    // [waiter-takes-fetch-back] It would keep a place in the queue that a real task needs.
    if (subtask.unused_fetch != no_ticket) target().take_back(subtask.unused_fetch);
  }

  std::exception_ptr take_error() {
    was_waited_for_ = is_cancelled_;
    if (std::exchange(has_dropped_late_, false)) return or_cancelled(nullptr);
    return std::exchange(first_error_, nullptr);
  }

  void run_here(std::unique_ptr<Subtask> subtask, const std::stop_token& stop) {
    Within<P> mark(&target());
    mark.subtask_queue = queue_.get();
    Running(*subtask.release(), {})(stop);
  }

  /// `error` is for `finish`.
  void run(Subtask& subtask, const std::stop_token& stop, std::exception_ptr& error,
           bool& has_failed) {
    error = if_thread_ends([&] { return attempt_unless_thread_ends([&] { subtask.task(stop); }); },
                           [&] { error = or_cancelled(nullptr); });
    has_failed = error != nullptr;
    if (!has_failed) return;
    {
      // Before the others are asked to stop, since they may throw for that reason.
      const Lock lock(queue_->mutex);
      if (!first_error_) std::swap(first_error_, error);
    }
    if (cancels_at_error_) cancel();
  }

  /// For a subtask that a hook kept from running.
  void give_back(std::unique_ptr<Subtask> subtask) {
    {
      const Lock lock(queue_->mutex);
      if (!is_cancelled_) return leave_to_waiter(*subtask.release());
    }
    finish(std::move(subtask), nullptr);
  }

  void finish(std::unique_ptr<Subtask> subtask, std::exception_ptr error) {
    subtask.reset();  // First, because its captures may refer to the waiter's stack.
    const Lock lock(queue_->mutex);
    if (!first_error_) std::swap(first_error_, error);
    if (--unfinished_ == 0) wake_waiters();
  }

  std::stop_source stop_source() {
    const Lock lock(queue_->mutex);
    return stop_ ? stop_->source() : std::stop_source(std::nostopstate);
  }

  void wake_waiters() {
    while (!waiters_.empty()) {
      Waiter& waiter = waiters_.pop_front();
      waiter.is_listed = false;
      waiter.wake();
    }
  }

  const Ref<Queue> queue_;
  const bool cancels_at_error_;
  bool is_cancelled_ = false;
  bool was_waited_for_ = false;    ///< Since it was cancelled.
  bool has_dropped_late_ = false;  ///< A subtask that came after that wait.
  LinkedList<Subtask> with_pool_;
  LinkedList<Subtask> left_to_waiter_;
  LinkedList<Waiter> waiters_;
  std::size_t unfinished_ = 0;
  std::exception_ptr first_error_;
  std::stop_token last_stop_;
  /// Set by `cancel` and by `shutdown_now`. Made for the first subtask that takes a stop token.
  std::optional<typename StopList<P>::Listed> stop_;
};

}  // namespace lockstep::detail
