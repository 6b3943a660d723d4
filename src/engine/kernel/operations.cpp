// What each operation of a simulated thread does.
#include <algorithm>

#include "scheduler.hpp"

namespace lockstep::detail::kernel {
namespace {

/// Thrown from a wait that can never end, to free the stack of a run that has failed.
struct Abandoned {};

}  // namespace

void Scheduler::take_step(Op op, Cell& cell, Where where) {
  suspend(Status::ready, op, &cell, where);
  touch(cell, op != Op::load);
}

void Scheduler::step(Op op, Cell& cell, Cell& second, Where where) {
  if (quiet_) return;
  current_->also = &second;
  take_step(op, cell, where);
  current_->also = nullptr;
}

bool Scheduler::lock(Cell& mutex, Where where) {
  if (quiet_) return true;
  ++lockers_;
  suspend(Status::locking, Op::lock, &mutex, where);
  --lockers_;
  touch(mutex, true);
  if (mutex.owner) return false;
  set_owner(mutex, self());
  return true;
}

void Scheduler::set_owner(Cell& mutex, std::optional<ThreadId> owner) {
  mutex.owner = owner;
  if (lockers_ != 0) moves_.outdate();
  if (is_systematic_ && !owner && !failed()) {
    const AllocationsMayFail ours(false);
    strategy_->unlocked(mutex);
  }
}

bool Scheduler::try_lock(Cell& mutex, Where where) {
  step(Op::update, mutex, where);
  if (mutex.owner) return false;
  set_owner(mutex, self());
  return true;
}

void Scheduler::unlock(Cell& mutex) {
  if (quiet_) return;
  if (mutex.owner != self()) {
    fail("misuse", current_->name + " unlocked a mutex that it does not hold");
    return;
  }
  mutex.history = current_->history;
  set_owner(mutex, std::nullopt);
}

bool Scheduler::wait(Cell& condition, Cell* mutex, Instant deadline, Where where) {
  mutex != nullptr ? step(Op::wait, condition, *mutex, where) : step(Op::wait, condition, where);
  if (mutex != nullptr) unlock(*mutex);
  return block(condition, {.guard = &condition, .shows_spurious_wakes = mutex != nullptr}, deadline,
               where);
}

bool Scheduler::block(Cell& condition, const Wait& wait, Instant deadline, Where where) {
  Context& thread = *current_;
  thread.deadline = deadline;
  thread.expired = clock() == Clock::ordered && deadline <= clock_.now();
  thread.wait = wait;
  thread.is_in_wait = true;
  suspend(thread.expired ? Status::ready : Status::waiting, Op::wait, &condition, where);
  thread.is_in_wait = false;
  if (std::exchange(thread.abandoned, false)) throw Abandoned();

  const AllocationsMayFail ours(false);
  const bool expired = std::exchange(thread.expired, false);
  if (expired) thread.woken_by = Wake::timeout;
  learn(static_cast<std::uint64_t>(thread.woken_by));
  if (wait.recheck) touch(*wait.guard, *wait.recheck != Op::load);
  if (thread.woken_by == Wake::ready) return true;
  // The thread waited until this step and was not notified, so the condition must still exist.
  if (!expired) touch(condition, true);
  if (thread.woken_by == Wake::spurious) {
    learn(static_cast<std::uint64_t>(clock_.now().count()));
    log("wake for no reason", where, true);
    return true;
  }
  clock_.reach(deadline);
  if (is_systematic_ && !expired) restart_loops();
  if (tracing()) log("time out at " + duration_text(deadline), where, true);
  return false;
}

void Scheduler::notify(Cell& condition, bool all, Where where) {
  step(Op::notify, condition, where);
  const auto waits_here = [&](const Context* thread) {
    return thread->status == Status::waiting && thread->cell == &condition && thread != current_;
  };
  std::size_t skip = 0;
  if (!all) skip = pick(static_cast<std::size_t>(std::ranges::count_if(threads(), waits_here)));
  for (Context* thread : threads()) {
    if (!waits_here(thread)) continue;
    if (!all && skip-- != 0) continue;
    thread->status = Status::ready;
    moves_.outdate();
    note_change();
  }
}

ThreadId Scheduler::start(const std::string& name, std::unique_ptr<Body> body, Where where) {
  const AllocationsMayFail ours(false);
  step(Op::start, starts_, where);
  return add_thread(name, std::move(body), mix(current_->history, threads_.started()));
}

bool Scheduler::join(ThreadId thread, Where where) {
  current_->joins = thread;
  suspend(Status::joining, Op::join, nullptr, where);
  if (std::exchange(current_->abandoned, false)) throw Abandoned();
  learn(threads_.last_history(thread).value_or(0));
  return threads_.last_history(thread).has_value();
}

void Scheduler::interrupt(ThreadId thread) {
  Context* const found = threads_.find(thread);
  if (found == nullptr || found->status == Status::resting || found->status == Status::held) return;
  found->status = Status::ready;
  moves_.outdate();
}

void Scheduler::hold() {
  suspend(Status::held, Op::rest, nullptr, {});
  stop();
}

void Scheduler::await_rest() {
  suspend(Status::resting, Op::rest, nullptr, {});
  learn(state_.value());
}

std::size_t Scheduler::pick(std::size_t options) {
  if (options < 2 || failed()) return 0;
  const AllocationsMayFail ours(false);
  return record_pick(strategy_->pick(options));
}

std::size_t Scheduler::pick_allowed(std::size_t options, const IsAllowed& is_allowed) {
  if (options < 2 || failed()) return 0;
  return record_pick(strategy_->pick_allowed(options, is_allowed));
}

bool Scheduler::pick_seldom() {
  const AllocationsMayFail ours(false);
  return !failed() && record_pick(strategy_->pick_seldom()) != 0;
}

std::size_t Scheduler::record_pick(std::size_t picked) {
  recorder_.add_pick(picked);
  learn(picked);
  return picked;
}

bool Scheduler::may_inject(Fault fault) const {
  return !failed() && faults(fault) < setup_.most_faults[static_cast<std::size_t>(fault)];
}

bool Scheduler::start_fails() {
  if (setup_.most_faults[static_cast<std::size_t>(Fault::thread_start)] == 0) return false;
  step(Op::update, starts_, {});
  if (!may_inject(Fault::thread_start) || pick(2) == 0) return false;
  ++faults_[static_cast<std::size_t>(Fault::thread_start)];
  return true;
}

bool Scheduler::allocation_fails() {
  if (quiet_ || !may_inject(Fault::allocation) || !pick_seldom()) return false;
  const AllocationsMayFail ours(false);
  ++faults_[static_cast<std::size_t>(Fault::allocation)];
  if (tracing()) log("allocation fails", {}, true);
  return true;
}

Instant Scheduler::now() {
  if (!quiet_) learn(static_cast<std::uint64_t>(clock_.now().count()));
  return clock_.now();
}

void Scheduler::note_event(std::uint32_t kind, std::uint64_t value) {
  if (!quiet_) recorder_.add_event(*current_, kind, value);
}

void Scheduler::note_destroyed(const Cell& cell) {
  for (const Context* thread : threads()) {
    if (thread == current_ || thread->cell != &cell) continue;
    const AllocationsMayFail ours(false);
    fail("use-after-free",
         current_->name + " destroyed an object that " + thread->name + " is about to use");
  }
}

void Scheduler::log(std::string text, Where where, bool major) {
  if (tracing()) setup_.trace->add(self(), std::move(text), where, major);
}

}  // namespace lockstep::detail::kernel
