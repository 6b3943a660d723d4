#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/queue/block_directory.hpp"
#include "lockstep/detail/queue/store.hpp"

namespace lockstep::detail {

/// First in, first out, with a lock for each end so that callers and workers do not meet.
///
/// The n-th task pushed has position n - 1 and ticket n, so removal goes straight to it and leaves
/// a hole. Each end keeps a copy of the other's counter, and reads the real one only when the queue
/// seems full or empty. Reading it for every task would move its cache line between processors.
template <Platform P>
class FifoStore final : public Store {
 public:
  explicit FifoStore(std::size_t capacity) : capacity_(capacity) {}

  Ticket push(Task& task, Where where) override { return push_many({&task, 1}, where).first; }

  QueuedRun push_many(std::span<Task> tasks, Where where) override {
    const Lock lock(tail_mutex_);
    if (tail_ - gone_seen_ >= capacity_) {
      // [reread-far-end] Workers may have taken tasks since a caller last read `gone_`. Without a
      // fresh read, a queue that has room would refuse the task.
      gone_seen_ = gone_.load();
      if (tail_ - gone_seen_ >= capacity_) return {};
    }
    const auto room = capacity_ - static_cast<std::size_t>(tail_ - gone_seen_);
    return append(tasks.first(std::min(tasks.size(), room)), where);
  }

  Ticket push_beyond_capacity(Task& task, Where where) override {
    const Lock lock(tail_mutex_);
    return append({&task, 1}, where).first;
  }

  Task pop(EventKind as, Where where) override {
    MovedFromSlot moved_from;
    const Lock lock(head_mutex_);
    if (gone_count_ == pushed_seen_) pushed_seen_ = pushed_.load();
    if (gone_count_ == pushed_seen_) {
      P::observe({EventKind::found_empty, where});
      return {};
    }
    if (head_block_ == nullptr) {
      head_block_ = blocks_.from(0);
      head_ = 0;
    }
    while (head_block_->holes[head_]) ++head_;
    return extract(*head_block_, head_, moved_from, as, where);
  }

  /// `ticket` is one that `push` gave.
  Task remove(Ticket ticket, Where where) override {
    MovedFromSlot moved_from;
    const Lock lock(head_mutex_);
    pushed_seen_ = pushed_.load();
    const std::uint64_t number = (ticket - 1) / P::block_size;
    const auto index = static_cast<std::size_t>((ticket - 1) % P::block_size);
    Block* block = blocks_.from(number);
    if (block == nullptr || block->number != number || block->holes[index]) return {};
    return extract(*block, index, moved_from, EventKind::remove, where);
  }

  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    std::vector<Ticket> tickets;
    const Lock lock(head_mutex_);
    const Ticket last = pushed_.load();
    for (std::uint64_t number = 0; number * P::block_size < last; ++number) {
      Block* block = blocks_.from(number);
      if (block == nullptr) break;
      number = block->number;
      for (std::size_t index = 0; index < P::block_size; ++index) {
        const Ticket ticket = number * P::block_size + index + 1;
        if (ticket > last) break;
        if (!block->holes[index] && matches(block->tasks[index])) tickets.push_back(ticket);
      }
    }
    return tickets;
  }

  /// `gone_` is read first. In the other order, a task pushed and taken between the two loads could
  /// make the result zero, or negative, while the queue held a task all along.
  std::size_t size() override {
    const std::uint64_t gone = gone_.load();
    return static_cast<std::size_t>(pushed_.load() - gone);
  }

  std::size_t exact_size() override {
    for (;;) {
      const std::uint64_t left_before = gone_.load();
      const std::uint64_t pushed = pushed_.load();
      if (gone_.load() == left_before) return static_cast<std::size_t>(pushed - left_before);
    }
  }

  std::size_t size_within_capacity() override { return std::min(exact_size(), capacity_); }

 private:
  using Block = typename BlockDirectory<P>::Block;

  /// Destroys what a move left in a slot. That is the user's destructor, which may call the pool,
  /// so this is declared before the lock and runs after unlocking.
  struct MovedFromSlot {
    MovedFromSlot() = default;
    MovedFromSlot(MovedFromSlot&&) = delete;
    ~MovedFromSlot() {
      if (block == nullptr) return;
      slot->reset();
      block->pins.fetch_sub(1);
    }
    Block* block = nullptr;
    Task* slot = nullptr;
  };

  /// No further than the end of a block, so that nothing is allocated once a task has been moved.
  QueuedRun append(std::span<Task> tasks, Where where) LOCKSTEP_REQUIRES(tail_mutex_) {
    const auto index = static_cast<std::size_t>(tail_ % P::block_size);
    if (index == 0) tail_block_ = &blocks_.open(tail_ / P::block_size);
    const QueuedRun run{tail_ + 1, std::min(tasks.size(), P::block_size - index)};
    for (std::size_t i = 0; i < run.count; ++i) tail_block_->tasks[index + i] = std::move(tasks[i]);
    pushed_.store(tail_ += run.count);
    // A moved-from task keeps its tag.
    for (const Task& task : tasks.first(run.count))
      P::observe({.kind = EventKind::enqueue, .where = where, .task = task.tag()});
    return run;
  }

  Task extract(Block& block, std::size_t index, MovedFromSlot& moved_from, EventKind as,
               Where where) LOCKSTEP_REQUIRES(head_mutex_) {
    Task& slot = block.tasks[index];
    Task task = std::move(slot);
    if (TaskAccess::holds_moved_from(slot)) {  // NOLINT(bugprone-use-after-move): asks what is left
      block.pins.fetch_add(1);
      moved_from.block = &block;
      moved_from.slot = &slot;
    }
    block.holes.set(index);
    if (block.holes.all()) {
      if (&block == head_block_) head_block_ = nullptr;
      blocks_.close(block);
    }
    gone_.store(++gone_count_);
    P::observe({.kind = as, .where = where, .task = task.tag()});
    return task;
  }

  const std::size_t capacity_;
  BlockDirectory<P> blocks_;

  alignas(cache_line) ShortMutex<P> tail_mutex_;
  Block* tail_block_ LOCKSTEP_GUARDED_BY(tail_mutex_) = nullptr;
  std::uint64_t tail_ LOCKSTEP_GUARDED_BY(tail_mutex_) = 0;
  std::uint64_t gone_seen_ LOCKSTEP_GUARDED_BY(tail_mutex_) = 0;
  alignas(cache_line) Atomic<P, std::uint64_t> pushed_{0};

  alignas(cache_line) ShortMutex<P> head_mutex_;
  Block* head_block_ LOCKSTEP_GUARDED_BY(head_mutex_) = nullptr;
  std::size_t head_ LOCKSTEP_GUARDED_BY(head_mutex_) = 0;  ///< An index into `head_block_`.
  std::uint64_t gone_count_ LOCKSTEP_GUARDED_BY(head_mutex_) = 0;
  std::uint64_t pushed_seen_ LOCKSTEP_GUARDED_BY(head_mutex_) = 0;
  alignas(cache_line) Atomic<P, std::uint64_t> gone_{0};
};

}  // namespace lockstep::detail
