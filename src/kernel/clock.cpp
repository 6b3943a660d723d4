// The ordered clock, which moves only when no thread can.
#include <algorithm>

#include "scheduler.hpp"

namespace lockstep::detail::kernel {

/// False if no timeout is pending.
bool Scheduler::move_clock(bool is_at_pause) {
  Instant next = never;
  for (Context* thread : live_) {
    thread->steps_at_this_time = 0;
    if (thread->status == Status::waiting) next = std::min(next, thread->deadline);
  }
  steps_without_change_ = 0;
  clock_moved_at_ = steps_;
  if (next == never) return false;
  if (is_at_pause && setup_.observer != nullptr) {
    quietly([&] { setup_.observer->before_clock_moves(next); });
  }
  now_ = next;
  own_move_ = no_move;
  for (Context* thread : live_) {
    if (thread->status != Status::waiting || thread->deadline > now_) continue;
    thread->status = Status::ready;
    thread->expired = true;
    thread->cell = nullptr;  // It no longer waits there, so the condition may be destroyed.
  }
  return true;
}

/// A thread that polls for the end of another's sleep can always move, and so would stop the clock
/// for good. Every thread that can move must have had its share of steps, since one that has not
/// may have real work to do first.
bool Scheduler::threads_only_poll() const {
  const auto all_have_moved = [this](std::size_t Context::* steps, std::size_t least) {
    return std::ranges::all_of(
        live_, [&](const Context* thread) { return !can_run(*thread) || thread->*steps >= least; });
  };
  if (steps_without_change_ >= 500 && all_have_moved(&Context::steps_without_change, 50))
    return true;
  // A loop that changes something, such as a count of its tries, is given much longer.
  return steps_ - clock_moved_at_ >= setup_.max_steps / 4 &&
         all_have_moved(&Context::steps_at_this_time, 100);
}

[[gnu::noinline]] void Scheduler::count_step_for_clock() {
  if (steps_without_change_ == 0) {
    for (Context* thread : live_) thread->steps_without_change = 0;
  }
  // A yield is taken for a sign of polling, so that such a loop meets the limit sooner.
  const std::size_t weight = current_->op == Op::yield ? 10 : 1;
  steps_without_change_ += weight;
  current_->steps_without_change += weight;
  ++current_->steps_at_this_time;
  if (threads_only_poll()) move_clock(/*is_at_pause=*/false);
}

}  // namespace lockstep::detail::kernel
