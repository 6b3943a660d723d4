#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "lockstep/task_queue.hpp"

namespace lockstep::detail {

/// Tasks in order of rank and then of arrival, which can also be removed by ticket. It has no lock.
///
/// Tasks stay in a table of slots, and a 4-ary heap holds small keys. A removal leaves its key
/// behind as a stale one, and the heap is swept when most of it is stale.
class TaskHeap {
 public:
  struct Slot {
    /// The task itself.
    [[nodiscard]] const Task& held() {
      return is_boxed ? *TaskAccess::callable<Box>(task).task : task;
    }

    Task task;
    Ticket ticket = no_ticket;    ///< Its number of arrival, above the slot's index.
    std::uint64_t note : 63 = 0;  ///< The caller's. In a free slot, the index of the next free one.
    std::uint64_t is_boxed : 1 = 0;
  };
  struct Key {
    std::int64_t rank;
    Ticket ticket;
  };
  /// What moving a task left behind. Its destructor is the user's code and may call the pool, so
  /// declare this before any lock.
  using MovedFrom = std::unique_ptr<Task>;

  /// A ticket leaves the two top bits clear, so numbers of arrival repeat after 2^34 tasks.
  static constexpr unsigned index_bits = 28;
  static constexpr unsigned ticket_bits = 62;

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Requires a task.
  [[nodiscard]] const Key& first() const { return keys_.front(); }
  /// With the stale ones, in no useful order.
  [[nodiscard]] const std::vector<Key>& keys() const { return keys_; }

  /// Null if no task has that ticket.
  Slot* find(Ticket ticket) {
    const bool exists = ticket != no_ticket && index_in(ticket) < slots_made_;
    return exists && slot(index_in(ticket)).ticket == ticket ? &slot(index_in(ticket)) : nullptr;
  }

  /// If this throws, `task` is intact.
  Ticket add(Task& task, std::int64_t rank, std::uint64_t note = 0) {
    // Both grow first, so that nothing can fail once the task has been moved.
    if (keys_.size() == keys_.capacity()) keys_.reserve((keys_.size() * 3 / 2) + 8);
    if (first_free_ == none) add_free_slot();
    const std::size_t index = first_free_;
    Slot& taken = slot(index);
    const bool is_boxed = TaskAccess::leaves_moved_from(task);
    taken.task = is_boxed ? box(task) : std::move(task);
    taken.is_boxed = is_boxed;
    first_free_ = static_cast<std::size_t>(taken.note);
    taken.note = note & most_note;
    arrivals_ = (arrivals_ % ((Ticket{1} << (ticket_bits - index_bits)) - 1)) + 1;
    taken.ticket = arrivals_ << index_bits | index;
    ++size_;
    const Key key{rank, taken.ticket};
    keys_.push_back(key);
    std::size_t gap = keys_.size() - 1;
    for (; gap > 0 && is_before(key, keys_[(gap - 1) / 4]); gap = (gap - 1) / 4)
      keys_[gap] = keys_[(gap - 1) / 4];
    keys_[gap] = key;
    return key.ticket;
  }

  Task extract(Slot& from, MovedFrom& moved_from) {
    const Ticket ticket = std::exchange(from.ticket, no_ticket);
    if (from.is_boxed) moved_from = std::move(TaskAccess::callable<Box>(from.task).task);
    Task task = std::move(from.is_boxed ? *moved_from : from.task);
    from.task.reset();
    from.note = std::exchange(first_free_, index_in(ticket)) & most_note;
    if (--size_ == 0) {
      clear();
    } else if (keys_.size() > (4 * size_) + 64) {
      sweep();
    } else if (ticket == first().ticket) {
      do pop_key();
      while (find(first().ticket) == nullptr);
    }
    return task;
  }

 private:
  static constexpr std::size_t block_size = 64;
  static constexpr std::size_t kept_blocks = 16;
  static constexpr std::size_t none = std::size_t{1} << index_bits;

  static constexpr std::uint64_t most_note = ~std::uint64_t{0} >> 1U;

  /// A slot is used again at once, so a task that would leave something in it is kept outside.
  struct Box : OwnCallable {
    void operator()() const {}
    std::unique_ptr<Task> task;
  };
  static Task box(Task& task) {
    const TaskOptions options = TaskAccess::options(task);
    return {Box{{}, std::make_unique<Task>(std::move(task))}, options};
  }

  static std::size_t index_in(Ticket ticket) { return static_cast<std::size_t>(ticket % none); }
  Slot& slot(std::size_t index) { return (*blocks_[index / block_size])[index % block_size]; }

  static bool is_before(const Key& one, const Key& other) {
    if (one.rank != other.rank) return one.rank < other.rank;
    // The difference, so that the order holds when the numbers wrap round.
    return ((one.ticket - other.ticket) >> (ticket_bits - 1) & 1U) != 0;
  }

  void add_free_slot() {
    if (slots_made_ == none) throw std::bad_alloc();
    if (slots_made_ == blocks_.size() * block_size)
      blocks_.push_back(std::make_unique<std::array<Slot, block_size>>());
    slot(slots_made_).note = none;
    first_free_ = slots_made_++;
  }

  void pop_key() {
    const Key last = keys_.back();
    keys_.pop_back();
    sink(0, last);
  }

  void clear() {
    keys_.clear();
    if (blocks_.size() <= kept_blocks) return;
    blocks_.resize(kept_blocks);
    std::vector<Key>().swap(keys_);
    slots_made_ = 0;
    first_free_ = none;
  }

  void sweep() {
    std::erase_if(keys_, [this](const Key& key) { return find(key.ticket) == nullptr; });
    for (std::size_t parent = (keys_.size() + 2) / 4; parent-- > 0;) sink(parent, keys_[parent]);
  }

  void sink(std::size_t gap, const Key key) {
    for (std::size_t child = (4 * gap) + 1; child < keys_.size(); child = (4 * gap) + 1) {
      std::size_t least = child;
      for (const std::size_t end = std::min(child + 4, keys_.size()); ++child < end;)
        least = is_before(keys_[child], keys_[least]) ? child : least;
      if (!is_before(keys_[least], key)) break;
      keys_[std::exchange(gap, least)] = keys_[least];
    }
    keys_[gap] = key;
  }

  std::vector<std::unique_ptr<std::array<Slot, block_size>>> blocks_;
  std::vector<Key> keys_;  ///< The first is never stale.
  std::size_t size_ = 0;
  std::size_t slots_made_ = 0;
  std::size_t first_free_ = none;
  Ticket arrivals_ = 0;
};

}  // namespace lockstep::detail
