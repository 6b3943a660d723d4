#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "lockstep/detail/chunk_directory.hpp"
#include "lockstep/detail/lock.hpp"
#include "lockstep/detail/store.hpp"

namespace lockstep::detail {

/// First in, first out, with a lock for each end so that callers and workers do not meet.
///
/// The n-th task pushed has position n - 1 and ticket n, so removal goes straight to it and leaves
/// a hole. Each end remembers the other's counter and reads it again only when it seems to be
/// stuck, which keeps that cache line where it is written.
template <Platform P>
class FifoStore final : public Store {
 public:
  explicit FifoStore(std::size_t capacity) : capacity_(capacity) {}

  Ticket push(Task& task, Where where) override {
    const Lock lock(tail_mutex_);
    if (tail_ - gone_seen_ >= capacity_) {
      // [reread-far-end] What we remember of the other end may be stale.
      gone_seen_ = gone_.load();
      if (tail_ - gone_seen_ >= capacity_) return no_ticket;
    }
    if (tail_ % P::chunk_size == 0) tail_chunk_ = &chunks_.open(tail_ / P::chunk_size);
    const auto tag = task.tag();
    tail_chunk_->tasks[tail_ % P::chunk_size] = std::move(task);
    pushed_.store(++tail_);
    P::observe({EventKind::enqueue, where, tag});
    return tail_;
  }

  Task pop(EventKind as, Where where) override {
    Remains remains;
    const Lock lock(head_mutex_);
    if (gone_count_ == pushed_seen_) pushed_seen_ = pushed_.load();
    if (gone_count_ == pushed_seen_) {
      P::observe({EventKind::read_empty, where, 1});
      return {};
    }
    if (head_chunk_ == nullptr) {
      head_chunk_ = chunks_.from(0);
      head_ = 0;
    }
    while (head_chunk_->holes[head_]) ++head_;
    return extract(*head_chunk_, head_, remains, as, where);
  }

  Task remove(Ticket ticket, Where where) override {
    Remains remains;
    const Lock lock(head_mutex_);
    pushed_seen_ = pushed_.load();
    if (ticket == no_ticket || ticket > pushed_seen_) return {};
    const std::uint64_t number = (ticket - 1) / P::chunk_size;
    const std::size_t index = (ticket - 1) % P::chunk_size;
    Chunk* chunk = chunks_.from(number);
    if (chunk == nullptr || chunk->number != number || chunk->holes[index]) return {};
    return extract(*chunk, index, remains, EventKind::remove, where);
  }

  std::vector<Ticket> find(const std::function<bool(const Task&)>& matches) override {
    std::vector<Ticket> tickets;
    const Lock lock(head_mutex_);
    const Ticket last = pushed_.load();
    for (std::uint64_t number = 0; number * P::chunk_size < last; ++number) {
      Chunk* chunk = chunks_.from(number);
      if (chunk == nullptr) break;
      number = chunk->number;
      for (std::size_t index = 0; index < P::chunk_size; ++index) {
        const Ticket ticket = number * P::chunk_size + index + 1;
        if (ticket > last) break;
        if (!chunk->holes[index] && matches(chunk->tasks[index])) tickets.push_back(ticket);
      }
    }
    return tickets;
  }

  /// In this order, zero means that the queue was empty at the second load, and anything else
  /// that it held a task at some instant during the call.
  std::size_t size() override {
    const std::uint64_t gone = gone_.load();
    return pushed_.load() - gone;
  }

 private:
  using Chunk = typename ChunkDirectory<P>::Chunk;

  /// Destroys what a move left in a slot. Declared before the lock, so that it runs after it.
  struct Remains {
    Remains() = default;
    Remains(const Remains&) = delete;
    Remains& operator=(const Remains&) = delete;
    ~Remains() {
      if (chunk == nullptr) return;
      slot->reset();
      chunk->pins.fetch_sub(1);
    }
    Chunk* chunk = nullptr;
    Task* slot = nullptr;
  };

  Task extract(Chunk& chunk, std::size_t index, Remains& remains, EventKind as, Where where)
      LOCKSTEP_REQUIRES(head_mutex_) {
    Task& slot = chunk.tasks[index];
    Task task = std::move(slot);
    if (TaskAccess::has_remains(slot)) {  // NOLINT(bugprone-use-after-move): asks what is left
      chunk.pins.fetch_add(1);
      remains.chunk = &chunk;
      remains.slot = &slot;
    }
    chunk.holes.set(index);
    if (chunk.holes.all()) {
      if (&chunk == head_chunk_) head_chunk_ = nullptr;
      chunks_.close(chunk);
    }
    gone_.store(++gone_count_);
    P::observe({as, where, task.tag()});
    return task;
  }

  const std::size_t capacity_;
  ChunkDirectory<P> chunks_;

  alignas(cache_line) Mutex<P> tail_mutex_;
  Chunk* tail_chunk_ LOCKSTEP_GUARDED_BY(tail_mutex_) = nullptr;
  std::uint64_t tail_ LOCKSTEP_GUARDED_BY(tail_mutex_) = 0;
  std::uint64_t gone_seen_ LOCKSTEP_GUARDED_BY(tail_mutex_) = 0;
  alignas(cache_line) Atomic<P, std::uint64_t> pushed_{0};

  alignas(cache_line) Mutex<P> head_mutex_;
  Chunk* head_chunk_ LOCKSTEP_GUARDED_BY(head_mutex_) = nullptr;
  std::size_t head_ LOCKSTEP_GUARDED_BY(head_mutex_) = 0;  ///< An index into `head_chunk_`.
  std::uint64_t gone_count_ LOCKSTEP_GUARDED_BY(head_mutex_) = 0;
  std::uint64_t pushed_seen_ LOCKSTEP_GUARDED_BY(head_mutex_) = 0;
  alignas(cache_line) Atomic<P, std::uint64_t> gone_{0};
};

}  // namespace lockstep::detail
