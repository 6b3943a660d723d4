#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <utility>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/task.hpp"

namespace lockstep::detail {

/// The memory of the FIFO queue: numbered blocks of tasks, and a few spares so that a steady
/// queue allocates nothing. The two ends of the queue come here once for each block.
template <Platform P>
class BlockDirectory {
 public:
  struct Block {
    alignas(cache_line) std::array<Task, P::block_size> tasks;
    std::uint64_t number = 0;
    /// Slots whose task has been taken or removed. Guarded by the queue's head lock.
    std::bitset<P::block_size> holes;
    /// Threads that are still destroying a moved-from task here, outside the locks. Until they
    /// finish, the block must be neither reused nor freed.
    Atomic<P, int> pins{0};
  };

  Block& open(std::uint64_t number) {
    const Lock lock(mutex_);
    auto node = take_spare();
    if (node) node.key() = number;
    Block& block = node ? live_.insert(std::move(node)).position->second : live_[number];
    block.number = number;
    block.holes.reset();
    return block;
  }

  /// The first open block with this number or a higher one, if there is any.
  Block* from(std::uint64_t number) {
    const Lock lock(mutex_);
    const auto found = live_.lower_bound(number);
    return found == live_.end() ? nullptr : &found->second;
  }

  void close(const Block& block) {
    const Lock lock(mutex_);
    spare_.insert(live_.extract(block.number));
    if (spare_.size() <= P::spare_blocks) return;
    if (take_spare()) P::observe({EventKind::free_block, Where::current()});
  }

 private:
  using Blocks = std::map<std::uint64_t, Block>;

  typename Blocks::node_type take_spare() LOCKSTEP_REQUIRES(mutex_) {
    for (auto spare = spare_.begin(); spare != spare_.end(); ++spare) {
      if (spare->second.pins.load() == 0) return spare_.extract(spare);
    }
    return {};
  }

  Mutex<P> mutex_;
  Blocks live_ LOCKSTEP_GUARDED_BY(mutex_);
  Blocks spare_ LOCKSTEP_GUARDED_BY(mutex_);
};

}  // namespace lockstep::detail
