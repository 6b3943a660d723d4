#include "clocks.hpp"

namespace lockstep::detail::kernel {

Clocks::Uses& Clocks::uses_of(std::uint32_t cell) {
  if (cells_.size() <= cell) cells_.resize(cell + 1);
  return cells_[cell];
}

Past Clocks::add_step(Position position, ThreadId thread, const Footprint& footprint,
                      bool is_loose) {
  Past past = pasts.join(past_of(thread), barrier_);
  if (footprint.reaches_everything) {
    for (const Past other : threads_) past = pasts.join(past, other);
  }
  const std::size_t own = (footprint.writes ? writing : 0) | (is_loose ? loose : 0);
  for (const std::uint32_t cell : footprint.cells) {
    if (cell == Footprint::no_cell) continue;
    for (std::size_t kind = 0; const Past others : uses_of(cell)) {
      if (others.threads != 0 && ((kind | own) & writing) != 0 && (kind & own & loose) == 0)
        past = pasts.join(past, others);
      ++kind;
    }
  }
  latest_ = pasts.with(past, thread, position);
  if (threads_.size() <= thread) threads_.resize(thread + 1);
  threads_[thread] = latest_;
  if (footprint.reaches_everything) barrier_ = latest_;
  for (const std::uint32_t cell : footprint.cells) {
    if (cell == Footprint::no_cell) continue;
    if (own == writing) cells_[cell] = {};  // It follows them all.
    cells_[cell][own] = pasts.join(latest_, cells_[cell][own]);
  }
  return latest_;
}

void Clocks::add_unlock(std::uint32_t cell) {
  Past& written = uses_of(cell)[writing];
  written = pasts.join(latest_, written);
}

void Clocks::follow(ThreadId thread, Past past) {
  if (threads_.size() <= thread) threads_.resize(thread + 1);
  threads_[thread] = pasts.join(past, threads_[thread]);
}

}  // namespace lockstep::detail::kernel
