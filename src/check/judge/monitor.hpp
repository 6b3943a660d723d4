// Keeps the model in step with the executor: each event must be a transition that it allows, and
// the next step of its thread in the table.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "check/judge/coverage.hpp"
#include "check/judge/follower.hpp"
#include "check/scenario/scenario.hpp"
#include "lockstep/run_state.hpp"
#include "model/promises.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

using kernel::ThreadId;

struct PoolState {
  RunState run_state = RunState::running;
  std::int64_t count = 0;
  std::int64_t queued = 0;
  bool operator==(const PoolState&) const = default;
};

/// The flags `grows_first` and `scheduled`.
table::Bits kind_of(const PoolSpec& pool);

/// Calls must come one at a time, in the order that things happened.
class Monitor {
 public:
  /// Whether a user would see the breach, or only the model does, or only the table.
  enum class Harm : std::uint8_t { visible, internal, off_table };
  using Alarm = std::function<void(const model::Breach&, Harm)>;

  /// The catalogue has an entry `alarm-NAME` that trips each.
  struct AlarmKind {
    std::string_view name;
    Harm harm;
  };
  static constexpr std::array<AlarmKind, 11> alarms{{{"state-goes-back", Harm::visible},
                                                     {"wrong-route", Harm::visible},
                                                     {"no-successor", Harm::visible},
                                                     {"off-table", Harm::off_table},
                                                     {"refused-step", Harm::internal},
                                                     {"false-empty", Harm::internal},
                                                     {"unknown-task", Harm::internal},
                                                     {"out-of-turn", Harm::internal},
                                                     {"state-differs", Harm::internal},
                                                     {"left-the-queue", Harm::internal},
                                                     {"slot-with-no-worker", Harm::internal}}};

  Monitor(const Scenario& scenario, Coverage& coverage, Alarm alarm);

  void on_event(ThreadId id, const detail::Event& event);
  /// After each step.
  void compare(const PoolState& executor) {
    const PoolState model{static_cast<RunState>(model_.run_state), model_.count, model_.queued};
    if (executor != model) report_difference(executor, model);
  }

  void execute_begins(ThreadId id);
  void task_rejected(ThreadId id);
  /// The thread has returned from the pool's code, or is about to end.
  void leaves(ThreadId id);
  void at_rest(std::int64_t workers);

  [[nodiscard]] const std::vector<std::int64_t>& queued_tags() const { return queue_; }

 private:
  /// What a thread has read or done that its later steps depend on.
  struct Thread {
    Follower::Thread in_table;
    int offering = 0;
    int owing = 0;
    std::int64_t offered_tag = -1;
    std::int64_t earlier_offered_tag = -1;  ///< A scenario's batch has two tasks.
    std::int64_t limit = 0;
    std::int64_t minimum = 0;
    std::int64_t maximum = 0;
    std::int64_t queue_seen = 0;
    bool timed_out = false;
    bool may_overflow = false;  ///< It has just begun a call that ignores the capacity.
    /// A bit for each call that it is in, innermost lowest: whether that call still has its task.
    std::uint64_t holds_task = 0;
    std::int64_t count_seen = 0;
    /// Its task killed it, and it has seen no reason not to start a successor.
    bool owes_successor = false;
  };

  Thread& thread(ThreadId id) {
    if (id >= threads_.size()) add_threads_up_to(id);
    return threads_[id];
  }
  void add_threads_up_to(ThreadId id);
  [[gnu::cold]] void report_departure();
  [[gnu::cold]] void report_difference(const PoolState& executor, const PoolState& model);
  void fire(model::Transition transition, std::int64_t seen = 0);
  [[gnu::cold]] void report_refusal(model::Transition transition,
                                    const model::State<std::int64_t>& before);
  void release(Thread& thread, model::Transition transition, std::int64_t seen = 0);
  void settle(Thread& thread);
  void count_held_tasks(Thread& thread, const detail::Event& event);
  void step_model(ThreadId id, Thread& self, const detail::Event& event);
  void on_word(Thread& thread, const detail::Event& event);
  void on_queue(Thread& thread, const detail::Event& event);
  void dequeue(std::int64_t tag, bool must_be_next);
  void route(ThreadId id, model::Route taken);

  const Scenario& scenario_;
  Coverage& coverage_;
  Alarm alarm_;
  Follower follower_;
  model::State<std::int64_t> model_;
  std::int64_t core_;
  std::int64_t max_;
  std::vector<std::int64_t> queue_;  ///< Tags, in the order that they should be taken.
  std::vector<std::int64_t> ranks_;  ///< By tag. The lowest is taken first.
  bool has_queued_twins_ = false;
  bool has_queued_untagged_ = false;
  std::vector<Thread> threads_;
  std::optional<ThreadId> lone_caller_;  ///< In `execute`, with no other thread's event since.
};

}  // namespace lockstep::check
