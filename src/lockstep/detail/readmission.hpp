#pragma once

#include <stdexcept>

#include "lockstep/detail/executor.hpp"
#include "lockstep/rejection.hpp"

namespace lockstep::detail {

/// The executor as a rejection handler sees it. There is no way into the queue but `execute`.
template <Platform P>
class Readmission final : public RejectionContext {
 public:
  explicit Readmission(Executor<P>& pool) : pool_(pool) {}

  [[nodiscard]] bool is_shutdown() const override { return !pool_.control.load().is_running(); }

  bool offer(Task& task, Timeout patience) override {
    if (!task) throw std::invalid_argument("the task is empty");
    if (!(Timeout::zero() < patience)) return admit(task).accepted;
    const Instant deadline = deadline_after<P>(patience);
    for (;;) {
      const auto seen = pool_.queue.room().watch();
      const Admission admission = admit(task);
      if (admission.accepted) return true;
      if (admission.no_thread || is_shutdown()) return false;
      if (!pool_.queue.room().wait(seen, deadline)) return false;
      if (deadline != never && P::now() >= deadline) return admit(task).accepted;
    }
  }

  Task take_oldest() override {
    Task task = pool_.queue.remove_head();
    pool_.try_terminate();
    return task;
  }

  /// Of the task that the handler queued last.
  [[nodiscard]] Ticket ticket() const { return ticket_; }

 private:
  Admission admit(Task& task) {
    const Admission admission = pool_.execute(task);
    if (admission.accepted) ticket_ = admission.ticket;
    return admission;
  }

  Executor<P>& pool_;
  Ticket ticket_ = no_ticket;
};

}  // namespace lockstep::detail
