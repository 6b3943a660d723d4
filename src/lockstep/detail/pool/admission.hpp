// What a public call does round `Executor::execute`: futures, and the rejection handler.
#pragma once

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "lockstep/detail/pool/executor.hpp"
#include "lockstep/future.hpp"
#include "lockstep/rejection.hpp"

namespace lockstep::detail {

/// The executor as a rejection handler sees it. There is no way into the queue but `execute`.
template <Platform P, class Queue>
class HandlerContext final : public RejectionContext {
 public:
  /// No `offer` waits past `deadline`.
  HandlerContext(Executor<P, Queue>& pool, Instant deadline) : pool_(pool), deadline_(deadline) {}

  [[nodiscard]] bool is_shutdown() const override { return !pool_.control.load().is_running(); }

  bool offer(Task& task, Timeout patience) override {
    if (!task) throw std::invalid_argument("the task is empty");
    if (!(Timeout::zero() < patience)) return admit(task).accepted;
    const Instant deadline = std::min(deadline_after<P>(patience), deadline_);
    for (typename BlockedCallers<P>::Caller caller(pool_.blocked_callers);;) {
      caller.prepare();
      const Admission admission = admit(task);
      if (admission.accepted) return true;
      if (admission.no_thread || is_shutdown()) return false;
      if (is_past<P>(deadline) || !caller.wait(deadline)) return false;
    }
  }

  Task take_oldest() override {
    const typename Threads<P>::Inside inside(*pool_.threads, Entry::take_oldest);
    Task task = pool_.queue.remove_head();
    pool_.try_terminate();
    return task;
  }

  Admission admit(Task& task) {
    const typename Threads<P>::Inside inside(*pool_.threads, Entry::execute);
    const Admission admission = pool_.execute(task);
    if (admission.accepted) ticket_ = admission.ticket;
    return admission;
  }

  /// Of the task that was accepted last.
  [[nodiscard]] TaskHandle handle() const { return HandleAccess::handle(pool_.id, ticket_); }

 private:
  Executor<P, Queue>& pool_;
  const Instant deadline_;
  Ticket ticket_ = no_ticket;
};

template <Platform P, class Queue>
TaskHandle execute_or_reject(Executor<P, Queue>& pool, Task&& task, Instant deadline = never) {
  if (!task) throw std::invalid_argument("the task is empty");
  HandlerContext<P, Queue> context(pool, deadline);
  if (!context.admit(task).accepted) {
    (*pool.callbacks.rejection_handler.get())(std::move(task), context);
  }
  return context.handle();
}

template <Platform P, class F>
std::shared_ptr<Job<P, std::decay_t<F>>> make_job(F&& callable) {
  if (is_null(callable)) throw std::invalid_argument("the task is empty");
  return std::make_shared<Job<P, std::decay_t<F>>>(std::in_place, std::forward<F>(callable));
}

template <Platform P, class Queue, class F>
BasicFuture<P, ResultOf<F>> submit(Executor<P, Queue>& pool, std::shared_ptr<Job<P, F>> job,
                                   TaskOptions options) {
  const TaskHandle handle = execute_or_reject(pool, Task(JobRunner<P, F>(job), options));
  return HandleAccess::future<P, ResultOf<F>>(std::move(job), handle);
}

}  // namespace lockstep::detail
