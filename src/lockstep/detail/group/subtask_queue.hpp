// The subtasks that a worker may take: those of one group, and of the groups that are made inside
// subtasks which its waiter runs. For each priority, the pool's queue has one *fetch*: a stand-in
// that opens to the oldest, and leaves another fetch if there are more. So a recursion costs the
// pool nothing until a worker is free.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <utility>

#include "lockstep/detail/linked_list.hpp"
#include "lockstep/detail/pool/target.hpp"

namespace lockstep::detail {

/// `Group` has `Subtask`, `worker_takes` and `leave_to_waiter`.
template <Platform P, class Group>
class SubtaskQueue final : public Counted {
  using Subtask = Group::Subtask;

 public:
  /// Names one fetch. With a number of 0, none.
  struct FetchId {
    std::uint64_t number = 0;
    TaskOptions options;
  };

  explicit SubtaskQueue(Target<P>* its_target) : target(its_target) {}

  const Ref<Target<P>> target;
  ShortMutex<P> mutex;  ///< Also guards each group that uses this queue.

  /// Under the lock. The caller must `send` the fetch that this gives. If it throws, nothing
  /// changed.
  FetchId add(Subtask& subtask) {
    const auto [place, is_new] = lines_.try_emplace(subtask.task.priority());
    place->second.subtasks.push_back(subtask);
    return is_new ? renew(place->second) : FetchId();
  }

  /// Under the lock. Gives the ticket of a fetch that is now of no use, for the caller to take
  /// back.
  Ticket remove(Subtask& subtask) {
    const auto place = lines_.find(subtask.task.priority());
    place->second.subtasks.remove(subtask);
    if (!place->second.subtasks.empty()) return no_ticket;
    const Ticket ticket = place->second.ticket;
    lines_.erase(place);
    return ticket;
  }

  /// If the pool refuses it, its subtasks are left to their waiters.
  void send(FetchId id, const void* after = nullptr) {
    if (!try_send(id, after)) fetch_was_lost(id);
  }

 private:
  struct Line {
    LinkedList<Subtask, &Subtask::in_queue> subtasks;  ///< Never empty.
    std::uint64_t fetch = 0;
    Ticket ticket = no_ticket;
  };

  class Fetch : public StandIn {
   public:
    Fetch(SubtaskQueue* queue, FetchId id) : queue_(queue), id_(id) {}
    Fetch(Fetch&&) noexcept = default;
    Fetch& operator=(Fetch&&) = delete;
    ~Fetch() {
      if (queue_) queue_->fetch_was_lost(id_);
    }

    void open(Task& opened) {
      if (const auto queue = std::move(queue_)) queue->open(id_, opened);
    }
    /// Only a queue of the user's could call it. The subtasks are then left to their waiters.
    void operator()() {}
    static bool fail(const std::exception_ptr& /*error*/) { return true; }
    /// So that its new ticket is known.
    bool queue_another() { return std::exchange(queue_, nullptr)->send_again(id_), true; }
    void disarm() { queue_ = {}; }

   private:
    Ref<SubtaskQueue> queue_;
    FetchId id_;
  };

  FetchId renew(Line& line) {
    line.ticket = no_ticket;
    return {line.fetch = ++last_fetch_, TaskAccess::options(line.subtasks.front().task)};
  }

  /// Null if the fetch is of no use any more.
  Line* line_of(FetchId id) {
    const auto place = lines_.find(id.options.priority);
    return place != lines_.end() && place->second.fetch == id.number ? &place->second : nullptr;
  }

  bool try_send(FetchId id, const void* after) {
    Task fetch(Fetch(this, id), id.options);
    const Given given =
        target->give(fetch, after != nullptr ? UnderWay::accepted : UnderWay::unbounded, after);
    if (given.refusal) return TaskAccess::callable<Fetch>(fetch).disarm(), false;
    // [late-ticket-is-used] The waiter may have taken the last subtask when there was no ticket
    // yet.
    if (given.ticket != no_ticket && !keep_ticket(id, given.ticket))
      target->take_back(given.ticket);
    return true;
  }

  void send_again(FetchId id) {
    {
      const Lock lock(mutex);
      Line* line = line_of(id);
      if (line == nullptr) return;
      id = renew(*line);
    }
    send(id);
  }

  bool keep_ticket(FetchId id, Ticket ticket) {
    const Lock lock(mutex);
    Line* line = line_of(id);
    if (line != nullptr) line->ticket = ticket;
    return line != nullptr;
  }

  void open(FetchId id, Task& opened) {
    Subtask* oldest = nullptr;
    FetchId next;
    {
      const Lock lock(mutex);
      Line* line = line_of(id);
      if (line == nullptr) return;
      oldest = &line->subtasks.front();
      const bool is_last = oldest == &line->subtasks.back();
      remove(*oldest);
      if (!is_last) next = renew(*line);
      oldest->group.worker_takes(*oldest);
    }
    // After `shutdown` the pool takes no fetch, so this worker comes back for the rest.
    if (next.number != 0 && try_send(next, nullptr)) next = {};
    opened = Group::as_task(*oldest, next);
  }

  void fetch_was_lost(FetchId id) {
    const Lock lock(mutex);
    Line* line = line_of(id);
    if (line == nullptr) return;
    while (!line->subtasks.empty()) {
      Subtask& subtask = line->subtasks.pop_front();
      subtask.group.worker_takes(subtask);
      subtask.group.leave_to_waiter(subtask);
    }
    lines_.erase(id.options.priority);
  }

  std::map<std::int32_t, Line> lines_;
  std::uint64_t last_fetch_ = 0;
};

}  // namespace lockstep::detail
