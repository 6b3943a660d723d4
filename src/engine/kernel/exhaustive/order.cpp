#include "order.hpp"

#include <algorithm>

#include "../scheduler.hpp"

namespace lockstep::detail::kernel {

bool Footprint::conflicts_with(const Footprint& other) const {
  if (reaches_everything || other.reaches_everything) return true;
  return (writes || other.writes) && std::ranges::any_of(cells, [&](std::uint32_t cell) {
           return cell != no_cell && (cell == other.cells[0] || cell == other.cells[1]);
         });
}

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
    return {{number_of(thread.wait.guard), Footprint::no_cell}};
  }
  if (thread.reach != Reach::its_cells) return {.reaches_everything = true};
  if (thread.is_in_wait) {
    if (!thread.wait.recheck || !knows(Dependency::recheck_after_waking)) return {};
    return {{number_of(thread.wait.guard), Footprint::no_cell}, *thread.wait.recheck != Op::load};
  }
  if (thread.op == Op::yield) return {};
  Cell* const also = knows(Dependency::second_cell) ? thread.also : nullptr;
  return {{number_of(thread.cell), number_of(also)}, thread.op != Op::load};
}

Past Order::add_step(Position position, ThreadId thread, const Footprint& footprint) {
  Past past = pasts.join(past_of(thread), barrier_);
  if (footprint.reaches_everything) {
    for (const Past other : threads_) past = pasts.join(past, other);
  }
  for (const std::uint32_t cell : footprint.cells) {
    if (cell == Footprint::no_cell) continue;
    past = pasts.join(past, cells_[cell].written);
    if (footprint.writes) past = pasts.join(past, cells_[cell].read);
  }
  latest_ = pasts.with(past, thread, position);
  if (threads_.size() <= thread) threads_.resize(thread + 1);
  threads_[thread] = latest_;
  if (footprint.reaches_everything) barrier_ = latest_;
  for (const std::uint32_t cell : footprint.cells) {
    if (cell == Footprint::no_cell) continue;
    Uses& uses = cells_[cell];
    uses.all.push_back(position);
    (footprint.writes ? uses.writes : uses.reads).push_back(position);
    uses.read = footprint.writes ? Past() : pasts.join(latest_, uses.read);
    if (footprint.writes) uses.written = latest_;
  }
  return latest_;
}

void Order::add_unlock(Cell& mutex) {
  if (!knows(Dependency::unlock_then_lock)) return;
  const std::uint32_t cell = number_of(&mutex);
  cells_[cell].written = pasts.join(latest_, cells_[cell].written);
}

void Order::follow(ThreadId thread, Past past) {
  if (threads_.size() <= thread) threads_.resize(thread + 1);
  threads_[thread] = pasts.join(past, threads_[thread]);
}

std::span<const Position> Order::conflicts_on(std::uint32_t cell,
                                              const Footprint& footprint) const {
  const Uses& uses = cells_[cell];
  if (!footprint.writes)
    return knows(Dependency::write_then_read) ? uses.writes : std::span<const Position>();
  if (!knows(Dependency::write_then_write)) return uses.reads;
  return knows(Dependency::read_then_write) ? uses.all : uses.writes;
}

}  // namespace lockstep::detail::kernel
