// What each operation of a simulated thread does.
#include <algorithm>
#include <stdexcept>

#include "scheduler.hpp"

namespace lockstep::sim::detail {
namespace {

/// Thrown from a wait that can never end, to free the stack of a run that has failed.
struct Abandoned {};

}  // namespace

/// A thread's history is a hash of all that it has learnt, so it decides the thread's own state.
/// The sum over all threads then stands for the state of the run.
void Scheduler::learn(std::uint64_t fact) {
  state_ -= current_->history;
  current_->history = mix(current_->history, fact);
  state_ += current_->history;
}

void Scheduler::touch(Cell& cell, bool writes) {
  learn(cell.history);
  if (writes) cell.history = current_->history;
}

void Scheduler::take_step(Op op, Cell& cell, Where where) {
  suspend(Status::ready, op, &cell, where);
  touch(cell, op != Op::load);
}

void Scheduler::lock(MutexCell& mutex, Where where) {
  if (quiet_) return;
  suspend(Status::locking, Op::lock, &mutex, where);
  touch(mutex, true);
  mutex.owner = self();
}

bool Scheduler::try_lock(MutexCell& mutex, Where where) {
  step(Op::update, mutex, where);
  if (mutex.owner) return false;
  mutex.owner = self();
  return true;
}

void Scheduler::unlock(MutexCell& mutex) {
  if (quiet_) return;
  if (mutex.owner != self()) {
    fail("misuse", current_->name + " unlocked a mutex that it does not hold");
    return;
  }
  mutex.history = current_->history;
  mutex.owner.reset();
}

bool Scheduler::wait(Cell& condition, MutexCell* mutex, Instant deadline, Where where) {
  step(Op::wait, condition, where);
  if (mutex != nullptr) unlock(*mutex);
  Context& thread = *current_;
  thread.deadline = deadline;
  suspend(Status::waiting, Op::wait, &condition, where);
  if (std::exchange(thread.abandoned, false)) throw Abandoned();

  learn(static_cast<std::uint64_t>(thread.woken_by));
  if (thread.woken_by == Wake::ready) return true;
  // Not notified, so the condition must still exist.
  touch(condition, true);
  if (thread.woken_by == Wake::spurious) {
    log("wake for no reason", where, true);
    return true;
  }
  now_ = std::max(now_, deadline);
  return false;
}

void Scheduler::notify(Cell& condition, bool all, Where where) {
  step(Op::notify, condition, where);
  const auto waits_here = [&](const Context* thread) {
    return thread->status == Status::waiting && thread->cell == &condition && thread != current_;
  };
  std::size_t skip = 0;
  if (!all) skip = pick(static_cast<std::size_t>(std::ranges::count_if(live_, waits_here)));
  for (Context* thread : live_) {
    if (!waits_here(thread)) continue;
    if (all || skip-- == 0) thread->status = Status::ready;
  }
}

ThreadId Scheduler::start(const std::string& name, Task body, Where where) {
  step(Op::start, starts_, where);
  return add_thread(name, std::move(body), mix(current_->history, ended_.size()));
}

void Scheduler::join(ThreadId thread, Where where) {
  current_->joins = thread;
  suspend(Status::joining, Op::join, nullptr, where);
  if (std::exchange(current_->abandoned, false)) throw Abandoned();
  learn(ended_[thread].value_or(0));
}

void Scheduler::await_rest() {
  suspend(Status::resting, Op::rest, nullptr, {});
  learn(state_);
}

std::size_t Scheduler::pick(std::size_t options) {
  if (options < 2 || failed()) return 0;
  const std::size_t picked = strategy_->pick(options);
  schedule_.picks.push_back(static_cast<std::uint32_t>(picked));
  learn(picked);
  return picked;
}

bool Scheduler::start_fails() {
  if (setup_.failing_starts == 0) return false;
  step(Op::update, starts_, {});
  if (failed_starts_ == setup_.failing_starts || pick(2) == 0) return false;
  ++failed_starts_;
  return true;
}

Instant Scheduler::now() {
  learn(static_cast<std::uint64_t>(now_.count()));
  return now_;
}

void Scheduler::observe(const Event& event) {
  if (quiet_) return;
  if (setup_.trace != nullptr) setup_.trace->add(self(), event);
  if (setup_.observer != nullptr) setup_.observer->on_event(self(), event);
}

void Scheduler::log(std::string text, Where where, bool major) {
  if (tracing()) setup_.trace->add(self(), std::move(text), where, major);
}

}  // namespace lockstep::sim::detail
