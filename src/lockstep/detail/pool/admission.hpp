// What a public call does round `Executor::execute`: counts, waits for room, and the rejection
// handler.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "lockstep/detail/pool/pool_core.hpp"
#include "lockstep/rejection.hpp"

namespace lockstep::detail {

/// One call that gives the pool a task, and the executor as that call's rejection handler sees it.
template <Platform P, class Queue>
class Submission final : public RejectionContext {
 public:
  /// No `offer` waits past `deadline`.
  explicit Submission(PoolCore<P, Queue>& pool, Deadline<P> deadline = {})
      : pool_(pool), deadline_(std::move(deadline)) {}
  Submission(Submission&&) = delete;
  ~Submission() override {
    if (!accepted_) pool_.tasks.rejected.fetch_add(1);
  }

  [[nodiscard]] bool is_shutdown() const override { return !pool_.control.load().is_running(); }

  bool offer(Task& task, Timeout patience) override { return offer_until(task, patience); }

  bool offer_until(Task& task, const WaitLimit& limit) override {
    if (!task) throw std::invalid_argument("the task is empty");
    if (!allows_waiting(limit)) return admit(task);
    const auto own = Deadline<P>::of(limit);
    found_room_ = false;
    const std::uint64_t turns_gone = pool_.target->turns_gone.load();
    const auto has_room = [&] { return has_room_beside_turns(turns_gone); };
    if (wait_for_room(task, own, has_room)) return true;
    return found_room_ && admit_beyond_capacity(task);
  }

  Task take_oldest() override {
    if (!std::exchange(has_taken_, true)) left_to_take_ = pool_.queue.size();
    while (left_to_take_ > 0) {
      --left_to_take_;
      Task task = remove_head();
      if (!task) break;
      if (!TaskAccess::is_stand_in(task)) {
        pool_.tasks.rejected.fetch_add(1);
        pool_.tasks.count_not_run();
        return task;
      }
      if (!TaskAccess::queue_another(task)) {
        if (const auto refusal = pool_.target->give(task, UnderWay::unbounded).refusal)
          pool_.callbacks.fail(task, refusal);
      }
      pool_.tasks.count_not_run();
    }
    return {};
  }

  void report(const std::exception_ptr& error) override { pool_.callbacks.report(error); }

  bool admit(Task& task) {
    if (admit(PoolCall::execute, [&] { return pool_.executor.execute(task); }).accepted)
      return true;
    return has_room_beside_turns(std::nullopt) && admit_beyond_capacity(task);
  }

  /// For a task whose refusal is not to be counted here.
  void count_no_refusal() { accepted_ = true; }

  /// Step 2 of `execute`, in a queue that may be full. False if the pool is shut down.
  bool admit_beyond_capacity(Task& task) {
    const auto queue_it = [&]() -> Admission {
      if (is_shutdown()) return {.accepted = false};
      return pool_.executor.recheck_queued(task, pool_.queue.offer_beyond_capacity(task));
    };
    return admit(PoolCall::beyond_capacity, queue_it).accepted;
  }

  template <class Admit>
  Admission admit(PoolCall call, const Admit& try_to_admit) {
    const typename Threads<P>::Inside inside(*pool_.threads, call);
    CountedOffer counted(pool_.tasks);
    const Admission admission = try_to_admit();
    if (admission.accepted) {
      counted.accepted = accepted_ = true;
      ticket_ = admission.ticket;
      pool_.add_worker_for_timers();
    }
    return admission;
  }

  void reject(Task&& task) {
    is_for_handler_ = true;
    const Within<P> mark(pool_.target.get());
    (*pool_.callbacks.rejection_handler.get())(std::move(task), *this);
  }

  /// Of the task that was accepted last.
  [[nodiscard]] TaskHandle handle() const { return HandleAccess::handle(pool_.id, ticket_); }

 private:
  /// Also gives up, with `found_room_` set, if `has_room()` holds while the queue is full.
  template <class HasRoom>
  bool wait_for_room(Task& task, const Deadline<P>& own, const HasRoom& has_room) {
    const auto pool = pool_.shared_from_this();
    const WakeOnStop<P> own_stop(own, pool);
    const WakeOnStop<P> callers_stop(deadline_, pool);
    const auto wake = [this] { pool_.blocked_callers.wake_all(); };
    const typename Threads<P>::Inside inside(*pool_.threads, PoolCall::wait_for_room);
    std::optional<typename WaitingWorkers<P>::Waiter> worker;
    for (typename BlockedCallers<P>::Caller caller(pool_.blocked_callers);;) {
      caller.prepare();
      const Admission admission =
          admit(PoolCall::retry, [&] { return pool_.executor.execute(task); });
      if (admission.accepted) return true;
      if (admission.no_thread || is_shutdown()) return false;
      if ((found_room_ = has_room()) || own.has_come() || deadline_.has_come()) return false;
      if (is_for_handler_ && !worker) worker.emplace(pool_.waiting_workers, wake);
      // [waiting-workers-go-on] Only a worker makes room, and every one of them is waiting.
      if (worker && worker->is_released()) return admit_beyond_capacity(task);
      if (!caller.wait(std::min(own.at, deadline_.at))) return false;
    }
  }

  /// [turns-take-no-room] Busy strands would keep the queue full for ever. A queue with no capacity
  /// has room for one caller, if a turn has left it since that caller began to wait.
  bool has_room_beside_turns(std::optional<std::uint64_t> gone_at_first) {
    if (!pool_.target->is_bounded) return false;
    const std::uint64_t gone = pool_.target->turns_gone.load();
    const std::uint64_t turns = pool_.target->turns_made.load() - gone;
    const std::size_t least = gone != gone_at_first.value_or(gone) ? 1 : 0;
    if (turns + least == 0) return false;
    return pool_.queue.size() < turns + std::max(pool_.queue.size_within_capacity(), least);
  }

  Task remove_head() {
    const typename Threads<P>::Inside inside(*pool_.threads, PoolCall::take_oldest);
    Task task = pool_.queue.remove_head();
    pool_.executor.try_terminate();
    return task;
  }

  /// Counts one try at admission, and ends it as not run if it is refused or throws.
  struct CountedOffer {
    explicit CountedOffer(TaskCounts<P>& counts) : tasks(counts) { tasks.count_offered(); }
    CountedOffer(CountedOffer&&) = delete;
    ~CountedOffer() {
      if (!accepted) tasks.count_not_run();
    }
    TaskCounts<P>& tasks;
    bool accepted = false;
  };

  PoolCore<P, Queue>& pool_;
  const Deadline<P> deadline_;
  bool is_for_handler_ = false;  ///< Unlike `try_execute`, whose caller can cope with a refusal.
  bool accepted_ = false;
  bool found_room_ = false;
  bool has_taken_ = false;
  std::size_t left_to_take_ = 0;  ///< Of the tasks that were queued at the first `take_oldest`.
  Ticket ticket_ = no_ticket;
};

template <Platform P, class Queue>
TaskHandle execute_or_reject(PoolCore<P, Queue>& pool, Task&& task, Deadline<P> deadline = {}) {
  if (!task) throw std::invalid_argument("the task is empty");
  pool.callbacks.wrapper.wrap(task);
  Submission<P, Queue> context(pool, std::move(deadline));
  if (!context.admit(task)) context.reject(std::move(task));
  return context.handle();
}

template <Platform P, class Queue>
std::optional<TaskHandle> try_execute(PoolCore<P, Queue>& pool, Task& task,
                                      const WaitLimit& limit) {
  if (!task) throw std::invalid_argument("the task is empty");
  const auto wrapped = pool.callbacks.wrapper.wrap(task);
  Submission<P, Queue> context(pool);
  if (context.offer_until(task, limit)) return context.handle();
  if (wrapped) task = Task(std::move(wrapped->task));
  return std::nullopt;
}

/// Gives an empty task if the ticket's task is no longer queued.
template <Platform P, class Queue>
Task remove_and_count(PoolCore<P, Queue>& pool, Ticket ticket) {
  Task task = pool.executor.remove(ticket);
  if (task) pool.tasks.count_not_run();
  return task;
}

/// Destroys the task, if it is still queued.
template <Platform P, class Queue>
bool take_back(PoolCore<P, Queue>& pool, Ticket ticket) {
  Task task;
  const typename Threads<P>::Inside inside(*pool.threads, PoolCall::take_back);
  task = remove_and_count(pool, ticket);
  return static_cast<bool>(task);
}

template <Platform P, class Queue>
bool wait_idle(const std::shared_ptr<PoolCore<P, Queue>>& pool, const Deadline<P>& deadline) {
  const WakeOnStop<P> wake(deadline, pool);
  for (typename BlockedCallers<P>::Caller caller(pool->tasks.idle_waiters);;) {
    caller.prepare();
    if (pool->tasks.is_idle(pool->executor.count_workers().completed)) return true;
    if (deadline.has_come() || !caller.wait(deadline.at)) return false;
  }
}

}  // namespace lockstep::detail
