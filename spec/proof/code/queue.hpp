// Every kind of queue, as the table sees it.
#pragma once

#include <span>

#include "spec/proof/code/blocks.hpp"
// It needs those above.
#include "lockstep/detail/queue/work_queue.hpp"

namespace lockstep::detail::inline stand_in {

inline constexpr Ticket first_run_only = Ticket{1} << 63U;
inline constexpr Ticket own_ticket = 100;

struct Timer {
  Instant due{};
  Ticket periodic = no_ticket;
  bool has_run = false;
};

template <class P>
struct DelayQueue {
  using Waiter = InterruptFlag<P>;

  DelayQueue(const Options& /*options*/, BlockedCallers<P>& /*blocked*/) {}

  static bool holds_timers() { return path->kind == table::scheduled; }

  /// If this says no, the next run is not wanted. Otherwise the task's record is asked.
  struct {
    static bool load() {
      if (either()) return true;
      return code::take(Op::next_run_wanted, Answer::no, {}), false;
    }
  } runs_periodic_after_shutdown;

  static Ticket add(Task& task, const Timer& timer, Where where = Where::current()) {
    const bool is_next_run = timer.periodic != no_ticket;
    require(!is_next_run || (timer.has_run && timer.due.count() == path->next_run_due),
            "it queues the next run for the wrong time, or as a first one");
    if (code::take_any_path_of("add_timer", where) == "threw") {
      path->owes_report = is_next_run;
      throw Thrown();
    }
    return keep(task, is_next_run ? timer.periodic : own_ticket);
  }

  static std::optional<Ticket> offer(Task& task, Where where = Where::current()) {
    if (holds_timers()) return add(task, {}, where);
    allocate(where);
    const Answer answer = code::take(Op::offer, where);
    if (answer == Answer::full) return std::nullopt;
    return keep(task, answer == Answer::queued ? own_ticket : no_ticket);
  }

  static Ticket offer_beyond_capacity(Task& task, Where where = Where::current()) {
    if (holds_timers()) return add(task, {}, where);
    allocate(where);
    code::take(Op::offer_beyond, where);
    return keep(task, own_ticket);
  }

  static QueuedRun offer_many(std::span<Task> tasks, Where where = Where::current()) {
    if (holds_timers()) return {};
    for (; path->batch_left < tasks.size() && either(); ++path->batch_left) {
      code::take(Op::offer_next, Answer::queued, where);
      give_to_pool(tasks[path->batch_left]);
    }
    code::take(Op::offer_next, Answer::none_left, where);
    return {1, path->batch_left};
  }

  static bool hand_off(Task& task, Where where = Where::current()) {
    allocate(where);
    if (code::take(Op::hand_off, where) == Answer::missed) return false;
    return keep(task, no_ticket), true;
  }

  static Taken take(const auto& worker, Timeout patience, Where where = Where::current()) {
    require(workers->own == &worker, "it waits as a worker that is not its own");
    require(patience == (code::has_flag("timed") ? Timeout(the_keep_alive) : Timeout::forever()),
            "it waits with the wrong timeout");
    const bool timed_out = holds_timers()
                               ? code::take_any_path_of("take_timer", where) == "timed_out"
                               : code::take(patience.is_forever() ? Op::take : Op::take_timed,
                                            where) == Answer::timed_out;
    return {code::has_flag("task") ? make_task(Whose::own) : Task(), timed_out};
  }

  static Task remove(Ticket ticket, Where where = Where::current()) {
    code::reach(Op::remove_task, where);
    require(ticket == path->ticket, "it removes by the wrong ticket");
    return if_found(Op::remove_task, Whose::own, where);
  }
  static Task remove_head(Where where = Where::current()) {
    return if_found(Op::remove_head, Whose::head, where);
  }
  static Task remove_repeated(Where where = Where::current()) {
    return if_found(Op::remove_repeated, Whose::head, where);
  }

  static bool empty(Where where = Where::current()) {
    return code::take(Op::read_queue, where) == Answer::empty;
  }

  /// The table has no size. It may only say how much to allocate, or decide what the table leaves
  /// free: whether another worker is wanted, and whether a caller goes on waiting.
  static std::size_t size(Where where = Where::current()) {
    const Op op = code::next_operation();
    require(
        op == Op::allocate || op == Op::worker_wanted || op == Op::deadline_came || op == Op::none,
        "it reads the queue's size");
    if (op == Op::allocate) allocate(where);
    return op == Op::allocate || op == Op::worker_wanted ? 1 : 0;
  }

  // The concept asks for these, and no function of the table decides anything by them.
  static std::size_t size_within_capacity() { return 0; }
  static void wake(Waiter& worker);
  static std::vector<Ticket> find_cancelled();

 private:
  static void allocate(Where where) {
    if (code::take(Op::allocate, where) == Answer::failed) throw Thrown();
  }
  static Ticket keep(Task& task, Ticket ticket) {
    return give_to_pool(task), path->ticket = ticket;
  }
  static Task if_found(Op op, Whose whose, Where where) {
    if (code::take(op, where) != Answer::found) return {};
    require(++path->counted <= 8, "it takes tasks out and does not count them");
    return make_task(whose);
  }
};

}  // namespace lockstep::detail::inline stand_in
