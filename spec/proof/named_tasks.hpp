// What a run of the table knows and the proof does not: which task is where, and what time it is.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "check/scenario/scenario.hpp"
#include "engine/kernel/scheduler.hpp"
#include "spec/proof/machine.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::proof {

/// An index into the scenario's tasks. The first is the watched one.
using TaskNumber = std::optional<std::uint32_t>;

struct RunThread : MachineThread {
  check::Action call{};
  TaskNumber task, head;
  TaskNumber own;  ///< The one that the thread's call is about, or that the thread ran last.
  bool ticket_is_for_every_run = false;
  std::vector<std::uint32_t> to_offer, to_recheck;  ///< Of a batch.
  std::int64_t workers_wanted = 0;                  ///< By a setter.
  bool is_made_by_worker = false;
  bool is_in_task = false;
  kernel::Instant wakes_at = kernel::never;
  kernel::Instant gives_up_at = kernel::never;
  kernel::Cell wait;
  bool is_blocked = false;
  // For the promises.
  bool began_after_shutdown = false;
  bool owes_successor = false;
};

class NamedTasks {
 public:
  struct Queued {
    std::uint32_t task;
    kernel::Instant due;
  };

  explicit NamedTasks(std::size_t tasks) : repeats(tasks) {}

  std::deque<Queued> queue;
  std::vector<int> repeats;  ///< How often each task has been queued again.

  /// The task that a step of this kind would find, if any.
  [[nodiscard]] TaskNumber would_find(const RunThread& thread, table::Op op) const {
    const auto found = std::ranges::find_if(queue, [&](const Queued& queued) {
      const bool has_run = repeats[queued.task] > 0;
      if (op == table::Op::remove_repeated) return has_run;
      return op != table::Op::remove_task ||
             (queued.task == thread.own && (thread.ticket_is_for_every_run || !has_run));
    });
    return found == queue.end() ? TaskNumber() : found->task;
  }

  [[nodiscard]] bool would_be_first(kernel::Instant due) const {
    return queue.empty() || due < queue.front().due;
  }

  /// Moves the tasks that the action moves. `due` is for a task that it queues.
  void take(RunThread& thread, const Action& action, RunThread* target, kernel::Instant due) {
    using table::Answer, table::Op;
    const Op op = action.op;
    if (op == Op::offer_next && action.answer == Answer::queued) {
      thread.task = thread.to_offer.front();
      thread.to_offer.erase(thread.to_offer.begin());
      thread.to_recheck.push_back(*thread.task);
    }
    if (action.answer == Answer::queued || op == Op::add_timer) {
      const auto place = std::ranges::upper_bound(queue, due, {}, &Queued::due);
      queue.insert(place, {std::exchange(thread.task, {}).value_or(0), due});
    } else if (action.answer == Answer::handed && target != nullptr) {
      target->task = std::exchange(thread.task, {});
    } else if (dequeues(op, action.answer)) {
      const TaskNumber found = would_find(thread, op);
      (op == Op::remove_head || op == Op::remove_repeated ? thread.head : thread.task) = found;
      queue.erase(std::ranges::find(queue, found, &Queued::task));
    } else if (action.answer == Answer::found) {
      thread.own = next_turn(thread, op);
      std::erase(thread.to_recheck, thread.own);
    } else if (op == Op::task_repeats && action.answer == Answer::yes) {
      ++repeats[(thread.task = thread.own).value_or(0)];
    } else if (op == Op::first_run_ticket || op == Op::every_run_ticket) {
      thread.ticket_is_for_every_run = op == Op::every_run_ticket;
    }
  }

  [[nodiscard]] static TaskNumber next_turn(const RunThread& thread, table::Op op) {
    if (thread.to_recheck.empty()) return {};
    return op == table::Op::turn_to_last ? thread.to_recheck.back() : thread.to_recheck.front();
  }
};

}  // namespace lockstep::proof
