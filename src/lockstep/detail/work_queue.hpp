#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "lockstep/detail/fifo_store.hpp"
#include "lockstep/detail/room.hpp"
#include "lockstep/detail/sleepers.hpp"
#include "lockstep/detail/store.hpp"
#include "lockstep/options.hpp"

namespace lockstep::detail {

/// How a worker's wait ended: with a task, a timeout, or (neither) an interrupt.
struct Taken {
  Task task;
  bool timed_out = false;
};

/// The blocking queue that the algorithm needs: a store, plus the waiting on both sides of it.
template <Platform P>
class WorkQueue {
 public:
  explicit WorkQueue(const Options& options)
      : store_(make_store(options)),
        only_hands_off_(options.queue_capacity == 0U),
        hands_off_(only_hands_off_ || options.grow_before_queueing),
        room_(options.queue || options.queue_capacity) {}

  /// Nothing, with `task` intact, if there is no room. A hand-off succeeds with `no_ticket`.
  std::optional<Ticket> offer(Task& task, Where where = Where::current()) {
    if (only_hands_off_) {
      if (hand_off(task, where)) return no_ticket;
    } else if (const Ticket ticket = store_->push(task, where); ticket != no_ticket) {
      sleepers_.wake_looker();
      return ticket;
    }
    P::observe({EventKind::queue_full, where, task.tag()});
    return std::nullopt;
  }

  /// Gives `task` straight to an idle worker, if there is one.
  bool hand_off(Task& task, Where where = Where::current()) {
    return sleepers_.hand_off(task, where);
  }

  /// For a worker that finds nothing: `wait`.
  Task take(Where where = Where::current()) {
    return made_room(store_->pop(EventKind::take, where));
  }

  Taken wait(Sleeper<P>& me, Timeout patience, Where where = Where::current()) {
    // Where tasks are handed over, an idle worker must be on the roster to count as idle.
    bool looker = !hands_off_ && sleepers_.try_become_looker();
    Taken taken = look_and_sleep(me, looker, deadline_after<P>(patience), where);
    if (looker) sleepers_.resign_as_looker();
    // [looker-passes-on] Callers woke nobody while we looked, and we take at most one task. It may
    // be a long one, so the rest must not wait behind it while another worker sleeps.
    if (store_->size() != 0) {
      P::observe({EventKind::pass_on, where});
      sleepers_.wake_looker();
    }
    return taken;
  }

  Task remove_head(Where where = Where::current()) {
    return made_room(store_->pop(EventKind::remove, where));
  }

  Task remove(Ticket ticket, Where where = Where::current()) {
    Task task = ticket == no_ticket ? Task() : store_->remove(ticket, where);
    if (!task) P::observe({EventKind::remove_missed, where});
    return made_room(std::move(task));
  }

  std::vector<Task> drain(Where where = Where::current()) {
    std::vector<Task> tasks;
    // The place is made first, so that running out of memory leaves the next task in the queue.
    while ((tasks.emplace_back() = remove_head(where))) {
    }
    tasks.pop_back();
    return tasks;
  }

  std::vector<Ticket> find_cancelled() { return store_->find(&Task::is_cancelled); }

  [[nodiscard]] bool empty(Where where = Where::current()) const {
    const bool empty = store_->size() == 0;
    P::observe({EventKind::read_empty, where, empty ? 1 : 0});
    return empty;
  }

  [[nodiscard]] std::size_t size() const { return store_->size(); }
  Room<P>& room() { return room_; }
  Sleepers<P>& sleepers() { return sleepers_; }

 private:
  static std::unique_ptr<Store> make_store(const Options& options) {
    if (options.queue && options.queue_capacity) {
      throw std::invalid_argument("queue and queue_capacity cannot both be given");
    }
    if (options.queue) return std::make_unique<UserStore<P>>(options.queue);
    constexpr auto unbounded = std::numeric_limits<std::size_t>::max();
    return std::make_unique<FifoStore<P>>(options.queue_capacity.value_or(unbounded));
  }

  Taken look_and_sleep(Sleeper<P>& me, bool& looker, Instant deadline, Where where) {
    for (;;) {
      if (looker && P::spin_until([&] { return store_->size() != 0; })) {
        if (Task task = take(where)) return {std::move(task)};
      }

      sleepers_.enrol(me);
      if (std::exchange(looker, false)) sleepers_.resign_as_looker();
      if (hands_off_) {
        room_.signal();
        P::spin_until([&] { return me.chosen.load(); });
      }
      // [look-before-sleep] A task that arrived before we enrolled, or resigned, woke nobody.
      const bool work_waits = store_->size() != 0;
      looker = sleepers_.sleep(me, work_waits ? Instant::min() : deadline, where);

      if (me.gift) {
        looker = false;
        Taken taken{std::move(me.gift)};
        me.gift.reset();
        return taken;
      }
      if (looker || work_waits) {
        if (Task task = take(where)) return {std::move(task)};
      } else {
        const bool interrupted = me.take_interrupt();
        P::observe({interrupted ? EventKind::interrupted : EventKind::timed_out, where});
        return {Task(), !interrupted};
      }
    }
  }

  Task made_room(Task task) {
    if (task) room_.signal();
    return task;
  }

  const std::unique_ptr<Store> store_;
  const bool only_hands_off_;
  const bool hands_off_;
  Room<P> room_;
  Sleepers<P> sleepers_;
};

}  // namespace lockstep::detail
