#include "order.hpp"

#include "../scheduler.hpp"

namespace lockstep::detail::kernel {

std::uint32_t Order::number_of(Cell* cell) {
  if (cell == nullptr) return Footprint::no_cell;
  const std::uint32_t number = Scheduler::current().number_of(*cell);
  if (cells_.size() <= number) cells_.resize(number + 1);
  return number;
}

Footprint Order::footprint_of(const Context& thread, Wake wake) {
  if (wake == Wake::timeout) return {.reaches_everything = knows(Dependency::timeout_then_any)};
  if (wake == Wake::spurious) {
    if (!knows(Dependency::notify_then_spurious_wake)) return {};
    return {.cells = {number_of(thread.wait.guard), Footprint::no_cell},
            .may_hold = thread.wait.guard != nullptr ? thread.wait.guard->may_hold : 0};
  }
  const Intent& intent = thread.intent;
  if (intent.reach != Reach::its_cells) return {.reaches_everything = true};
  const auto on = [&](Cell* cell, Cell* also, bool writes) {
    const std::uint32_t may_hold = cell != nullptr ? cell->may_hold : 0;
    return Footprint{.cells = {number_of(cell), number_of(also)},
                     .writes = writes && (intent.expects == 0 || (intent.expects & may_hold) != 0),
                     .is_on_weak_memory = intent.is_on_weak_memory,
                     .expects = intent.expects,
                     .may_hold = may_hold};
  };
  if (thread.is_in_wait) {
    if (!thread.wait.recheck || !knows(Dependency::recheck_after_waking)) return {};
    return on(thread.wait.guard, nullptr, *thread.wait.recheck != Op::load);
  }
  if (thread.op == Op::yield) return {};
  return on(thread.cell, knows(Dependency::second_cell) ? thread.also : nullptr,
            thread.op != Op::load);
}

Past Order::add_step(Position position, ThreadId thread, const Footprint& footprint) {
  for (const std::uint32_t cell : footprint.cells) {
    if (cell == Footprint::no_cell) continue;
    cells_[cell].all.push_back(position);
    (footprint.writes ? cells_[cell].writes : cells_[cell].reads).push_back(position);
  }
  fixed.add_step(Scheduler::current().steps(), thread, footprint);
  return clocks.add_step(position, thread, footprint, /*is_loose=*/false);
}

void Order::add_unlock(Cell& mutex) {
  if (!knows(Dependency::unlock_then_lock)) return;
  clocks.add_unlock(number_of(&mutex));
  fixed.clocks.add_unlock(number_of(&mutex));
}

void Order::follow_latest(ThreadId thread) {
  clocks.follow_latest(thread);
  fixed.clocks.follow_latest(thread);
}

void Order::follow_thread(ThreadId thread, ThreadId other) {
  clocks.follow_thread(thread, other);
  fixed.clocks.follow_thread(thread, other);
}

std::span<const Position> Order::conflicts_on(std::uint32_t cell,
                                              const Footprint& footprint) const {
  const Uses& uses = cells_[cell];
  if (!footprint.writes && footprint.expects == 0)
    return knows(Dependency::write_then_read) ? uses.writes : std::span<const Position>();
  if (!knows(Dependency::write_then_write)) return uses.reads;
  return knows(Dependency::read_then_write) ? uses.all : uses.writes;
}

}  // namespace lockstep::detail::kernel
