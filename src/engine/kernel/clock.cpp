#include "clock.hpp"

namespace lockstep::detail::kernel {

Instant VirtualClock::next_deadline(Threads threads) {
  Instant next = never;
  for (const Context* thread : threads) {
    if (thread->status == Status::waiting) next = std::min(next, thread->deadline);
  }
  return next;
}

void VirtualClock::move_to(Instant time, Threads threads) {
  now_ = time;
  for (Context* thread : threads) {
    if (thread->status != Status::waiting || thread->deadline > now_) continue;
    thread->status = Status::ready;
    thread->expired = true;
    thread->cell = nullptr;  // The thread has left the wait, so the condition may be destroyed.
  }
}

void VirtualClock::count_step(Context& thread, Threads threads) {
  if (steps_without_change_ == 0) {
    for (Context* each : threads) each->steps_without_change = 0;
  }
  // A yield is taken for a sign of polling, so that such a loop meets the limit sooner.
  const std::size_t weight = thread.op == Op::yield ? 10 : 1;
  steps_without_change_ += weight;
  thread.steps_without_change += weight;
  ++steps_at_this_time_;
  ++thread.steps_at_this_time;
}

void VirtualClock::restart_counts(Threads threads) {
  for (Context* thread : threads) thread->steps_at_this_time = 0;
  steps_without_change_ = steps_at_this_time_ = 0;
}

}  // namespace lockstep::detail::kernel
