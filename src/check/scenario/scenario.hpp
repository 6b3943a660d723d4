// A scenario: a pool's settings, what each client does, and what each task does.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/limits.hpp"

namespace lockstep::check {

// Tokens store these two enums by value: add to the end, and never reorder.
enum class Policy : std::uint8_t { abort, caller_runs, discard, discard_oldest, block, retry };
enum class Verb : std::uint8_t {
  execute,
  submit,
  get,
  cancel,
  remove,
  shutdown,
  shutdown_now,
  await_termination,
  set_core,
  set_max,
  prestart,
  sleep,
  wait,
  open,
  throws,
  wait_for_stop,
  get_timed,
  cancel_quietly,
  purge,
  set_keep_alive,
  allow_core_timeout,
  counters,
  invoke_all,
  invoke_any,
  invoke_all_timed,
  invoke_any_timed,
  await_termination_timed,
  destroy,
  throw_before,
  throw_after,
  priority,
  end_thread,
  schedule,
  fixed_rate,
  fixed_delay,
  delay,
  then,
  recover,
  when_all,
  when_any,
  resume_on,
  group,
  wait_idle,
  get_or_stop,
  await_end,
  set_sizes,
  try_execute,
  execute_all,
  parallel_for,
  await_future,
  completion_queue,
  group_timed,
  group_or_stop,
  group_nested,
  and_then,
  when_all_succeed,
  with_timeout,
  group_cancelled,
  group_until_error,
  execute_when_room,
  strand,
};

inline constexpr std::array<std::string_view, 6> policy_names{
    "abort", "caller_runs", "discard", "discard_oldest", "block", "retry"};

enum class Operand : std::uint8_t {
  none,
  new_task,
  two_new_tasks,
  future,
  task,
  gate,
  size,
  number,
  flag,
  two_futures,
  future_and_new_task,
};

/// For the generator.
struct Weights {
  std::uint32_t percent;  ///< Of scenarios that may use the verb.
  std::uint32_t in_client, in_task;
};

struct VerbInfo {
  std::string_view name;
  Weights weights;
  Operand operand = Operand::none;
  bool task_only = false;
};

inline constexpr std::array<VerbInfo, 61> verbs{{
    {"execute", {100, 8, 1}, Operand::new_task},
    {"submit", {25, 8, 1}, Operand::new_task},
    {"get", {15, 3, 1}, Operand::future},
    {"cancel", {12, 3, 1}, Operand::future},
    {"remove", {15, 3, 1}, Operand::task},
    {"shutdown", {55, 4, 1}},
    {"shutdown_now", {25, 4, 1}},
    {"await_termination", {10, 1, 1}},
    {"set_core", {10, 3, 1}, Operand::size},
    {"set_max", {10, 3, 1}, Operand::size},
    {"prestart", {20, 4, 1}},
    {"sleep", {25, 2, 4}, Operand::number},
    {"wait", {25, 1, 6}, Operand::gate},
    {"open", {15, 1, 3}, Operand::gate},
    {"throw", {25, 0, 6}, Operand::none, true},
    {"wait_for_stop", {25, 0, 6}, Operand::none, true},
    {"get_timed", {4, 2, 1}, Operand::future},
    {"cancel_quietly", {4, 2, 1}, Operand::future},
    {"purge", {6, 2, 1}},
    {"set_keep_alive", {4, 2, 1}, Operand::number},
    {"allow_core_timeout", {5, 2, 1}, Operand::flag},
    {"counters", {8, 1, 3}},
    {"invoke_all", {2, 3, 1}, Operand::two_new_tasks},
    {"invoke_any", {2, 3, 1}, Operand::two_new_tasks},
    {"invoke_all_timed", {2, 3, 1}, Operand::two_new_tasks},
    {"invoke_any_timed", {2, 3, 1}, Operand::two_new_tasks},
    {"await_termination_timed", {4, 1, 1}},
    {"destroy", {6, 1, 3}},
    {"throw_before", {4, 0, 3}, Operand::none, true},
    {"throw_after", {4, 0, 3}, Operand::none, true},
    {"priority", {0, 0, 6}, Operand::number, true},
    {"end_thread", {6, 0, 4}, Operand::none, true},
    {"schedule", {0, 12, 2}, Operand::new_task},
    {"fixed_rate", {0, 5, 1}, Operand::new_task},
    {"fixed_delay", {0, 5, 1}, Operand::new_task},
    {"delay", {0, 0, 8}, Operand::number, true},
    {"then", {5, 6, 1}, Operand::future_and_new_task},
    {"recover", {3, 6, 1}, Operand::future_and_new_task},
    {"when_all", {2, 4, 1}, Operand::two_futures},
    {"when_any", {2, 4, 1}, Operand::two_futures},
    {"resume_on", {4, 6, 1}, Operand::new_task},
    {"group", {4, 4, 4}, Operand::two_new_tasks},
    {"wait_idle", {6, 4, 1}},
    {"get_or_stop", {4, 0, 8}, Operand::future, true},
    {"await_end", {3, 3, 1}, Operand::future},
    {"set_sizes", {4, 3, 1}, Operand::size},
    {"try_execute", {3, 6, 1}, Operand::new_task},
    {"execute_all", {8, 8, 1}, Operand::two_new_tasks},
    {"parallel_for", {3, 4, 2}, Operand::two_new_tasks},
    {"co_await", {4, 6, 1}, Operand::future_and_new_task},
    {"completion_queue", {2, 4, 1}, Operand::two_futures},
    {"group_timed", {2, 4, 4}, Operand::two_new_tasks},
    {"group_or_stop", {2, 0, 6}, Operand::two_new_tasks, true},
    {"group_nested", {2, 4, 4}, Operand::two_new_tasks},
    {"and_then", {3, 6, 1}, Operand::future_and_new_task},
    {"when_all_succeed", {2, 4, 1}, Operand::two_futures},
    {"with_timeout", {0, 4, 1}, Operand::future},
    {"group_cancelled", {2, 4, 4}, Operand::two_new_tasks},
    {"group_until_error", {2, 4, 4}, Operand::two_new_tasks},
    {"execute_when_room", {2, 6, 1}, Operand::new_task},
    {"strand", {4, 12, 2}, Operand::new_task},
}};

constexpr const VerbInfo& info(Verb verb) { return verbs[static_cast<std::size_t>(verb)]; }

constexpr bool names_two_tasks(Verb verb) {
  const Operand operand = info(verb).operand;
  return operand == Operand::two_new_tasks || operand == Operand::two_futures ||
         operand == Operand::future_and_new_task;
}

constexpr bool is_periodic(Verb verb) {
  return verb == Verb::fixed_rate || verb == Verb::fixed_delay;
}
constexpr bool is_timer(Verb verb) { return verb == Verb::schedule || is_periodic(verb); }
constexpr bool needs_scheduled_pool(Verb verb) {
  return is_timer(verb) || verb == Verb::with_timeout;
}
constexpr bool may_cancel_group(Verb verb) {
  return verb == Verb::group_cancelled || verb == Verb::group_until_error;
}
constexpr bool is_limited_group(Verb verb) {
  return verb == Verb::group_timed || verb == Verb::group_or_stop;
}
constexpr bool is_group(Verb verb) {
  return verb == Verb::group || verb == Verb::group_nested || is_limited_group(verb) ||
         may_cancel_group(verb);
}
constexpr bool is_coroutine(Verb verb) {
  return verb == Verb::resume_on || verb == Verb::await_future;
}
/// Whether the task may have its result, or its error, without running.
constexpr bool is_continuation(Verb verb) {
  return verb == Verb::then || verb == Verb::and_then || verb == Verb::recover ||
         is_coroutine(verb);
}
constexpr bool gives_future(Verb verb) {
  return verb == Verb::submit || verb == Verb::strand || is_timer(verb) || is_continuation(verb);
}

/// Whether the action `user` can name a task that `start` gave to the pool.
constexpr bool can_refer(Verb user, Verb start) {
  if (user == Verb::remove)
    return start == Verb::execute || start == Verb::submit || start == Verb::try_execute ||
           is_timer(start);
  const bool needs_value =
      user != Verb::cancel && user != Verb::cancel_quietly && user != Verb::await_end;
  return gives_future(start) && !(needs_value && is_periodic(start));
}

/// The tasks that one action names, by index. Not a vector, because every run asks for many of
/// these.
class TaskList {
 public:
  TaskList() = default;
  TaskList(std::uint32_t only) : tasks_{only}, size_(1) {}
  TaskList(std::uint32_t first, std::uint32_t second) : tasks_{first, second}, size_(2) {}

  [[nodiscard]] const std::uint32_t* begin() const { return tasks_.data(); }
  [[nodiscard]] const std::uint32_t* end() const { return begin() + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  std::uint32_t operator[](std::size_t index) const { return tasks_[index]; }

 private:
  std::array<std::uint32_t, 2> tasks_{};
  std::size_t size_ = 0;
};

struct Action {
  Verb verb{};
  std::uint32_t first = 0;  ///< A number, or an index into `tasks` or `gates`.
  std::uint32_t second = 0;
  bool operator==(const Action&) const = default;

  /// The tasks that this action gives to the pool.
  [[nodiscard]] TaskList started() const;
  /// The tasks that it needs, and that other actions give to the pool.
  [[nodiscard]] TaskList referred() const;
  /// Whether it only describes its task, and does nothing when its turn comes.
  [[nodiscard]] bool is_task_setting() const {
    return verb == Verb::throw_before || verb == Verb::throw_after || verb == Verb::priority ||
           verb == Verb::delay;
  }
};
using Actions = std::vector<Action>;

struct PoolSpec {
  std::uint32_t core = 1;
  std::uint32_t max = 1;
  std::optional<std::uint32_t> queue{};
  std::uint32_t keep_alive_ms = 60'000;
  Policy rejection = Policy::abort;
  std::optional<std::uint32_t> block_timeout_ms{};
  bool allow_core_timeout = false;
  bool grow_before_queueing = false;
  bool priority_queue = false;
  bool terminated_throws = false;
  bool plain_queue = false;
  bool on_start_throws = false;  ///< A start that fails may also do so in its `on_start` hook.
  bool scheduled = false;
  bool periodic_after_shutdown = false;
  bool drop_delayed_at_shutdown = false;
  bool remove_on_cancel = false;
  bool decorated = false;
  bool idle_spin = false;
  bool operator==(const PoolSpec&) const = default;
};

/// Tokens store these as bits, in this order: add to the end.
inline constexpr std::array<std::pair<std::string_view, bool PoolSpec::*>, 12> pool_flags{{
    {"allow_core_timeout", &PoolSpec::allow_core_timeout},
    {"grow_before_queueing", &PoolSpec::grow_before_queueing},
    {"priority_queue", &PoolSpec::priority_queue},
    {"terminated_throws", &PoolSpec::terminated_throws},
    {"plain_queue", &PoolSpec::plain_queue},
    {"on_start_throws", &PoolSpec::on_start_throws},
    {"scheduled", &PoolSpec::scheduled},
    {"periodic_after_shutdown", &PoolSpec::periodic_after_shutdown},
    {"drop_delayed_at_shutdown", &PoolSpec::drop_delayed_at_shutdown},
    {"remove_on_cancel", &PoolSpec::remove_on_cancel},
    {"decorated", &PoolSpec::decorated},
    {"idle_spin", &PoolSpec::idle_spin},
}};

struct TaskSpec {
  std::string name;
  Actions actions{};
  bool operator==(const TaskSpec&) const = default;

  [[nodiscard]] bool has(Verb verb) const;
  [[nodiscard]] std::int32_t priority() const;
  [[nodiscard]] std::uint32_t delay_ms() const;
};

struct Scenario {
  PoolSpec pool;
  std::uint32_t failing_thread_starts = 0;
  std::vector<Actions> clients;
  std::vector<TaskSpec> tasks;
  std::vector<std::string> gates;
  std::uint32_t failing_allocations = 0;
  bool operator==(const Scenario&) const = default;

  /// The clients' lists of actions, then the tasks'.
  [[nodiscard]] std::size_t scripts() const { return clients.size() + tasks.size(); }
  [[nodiscard]] const Actions& script(std::size_t index) const {
    return index < clients.size() ? clients[index] : tasks[index - clients.size()].actions;
  }
  Actions& script(std::size_t index);
  [[nodiscard]] std::size_t action_count() const;

  [[nodiscard]] std::string text(const Action& action) const;
};

namespace limit {
inline constexpr std::size_t clients = 16;
inline constexpr std::size_t actions = 2000;
inline constexpr std::size_t name_bytes = 64;
inline constexpr std::uint32_t pool_size = 256;
}  // namespace limit

/// Throws `InputError`, naming the place, unless the scenario can be run.
void validate(const Scenario& scenario);

}  // namespace lockstep::check
