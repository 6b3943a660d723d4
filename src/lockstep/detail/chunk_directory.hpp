#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include "lockstep/detail/lock.hpp"
#include "lockstep/task.hpp"

namespace lockstep::detail {

/// The memory of the FIFO queue: numbered blocks of tasks, and a few spares so that a steady
/// queue allocates nothing. The two ends of the queue come here once for each block.
template <Platform P>
class ChunkDirectory {
 public:
  struct Chunk {
    alignas(cache_line) std::array<Task, P::chunk_size> tasks;
    std::uint64_t number = 0;
    /// Slots whose task has been taken or removed. Guarded by the queue's head lock.
    std::bitset<P::chunk_size> holes;
    /// Threads still destroying the remains of a task here, outside the locks.
    Atomic<P, int> pins{0};
  };

  Chunk& open(std::uint64_t number) {
    const Lock lock(mutex_);
    auto node = take_spare();
    if (node) node.key() = number;
    Chunk& chunk = node ? live_.insert(std::move(node)).position->second : live_[number];
    chunk.number = number;
    chunk.holes.reset();
    return chunk;
  }

  /// The first open chunk with this number or a higher one, if there is any.
  Chunk* from(std::uint64_t number) {
    const Lock lock(mutex_);
    const auto found = live_.lower_bound(number);
    return found == live_.end() ? nullptr : &found->second;
  }

  void close(const Chunk& chunk) {
    const Lock lock(mutex_);
    spare_.insert(live_.extract(chunk.number));
    if (spare_.size() > max_spares) take_spare();
  }

 private:
  using Chunks = std::map<std::uint64_t, Chunk>;
  static constexpr std::size_t max_spares = 16;

  typename Chunks::node_type take_spare() LOCKSTEP_REQUIRES(mutex_) {
    for (auto spare = spare_.begin(); spare != spare_.end(); ++spare) {
      if (spare->second.pins.load() == 0) return spare_.extract(spare);
    }
    return {};
  }

  Mutex<P> mutex_;
  Chunks live_ LOCKSTEP_GUARDED_BY(mutex_);
  Chunks spare_ LOCKSTEP_GUARDED_BY(mutex_);
};

}  // namespace lockstep::detail
