// Calls whose exact result is known whenever no other thread moves between their start and end.
// With a race many results are right, and only the promises are judged.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stdexcept>

#include "check/judge/observed.hpp"
#include "check/parts/script_sync.hpp"

namespace lockstep::check {

template <TestPlatform P>
class LoneCalls {
  using Pool = Observed<P>::Pool;

 public:
  LoneCalls(Observed<P>& seen, ScriptSync<P>& sync) : seen_(seen), sync_(sync) {}

  void set(Pool& pool, const Action& action) {
    const State before = read(pool);
    const State wanted = after_setter(before, action);
    bool refused = false;
    try {
      in_pool([&] { call_setter(pool, action); });
    } catch (const std::invalid_argument&) {
      refused = true;
      P::note("the call is refused");
    }
    if (!alone_since(before)) return;
    const State after = read(pool);
    expect<P>(refused != wanted.settings.are_valid(), "bounded",
              "a setter judged its argument wrongly");
    expect<P>(after.settings == (refused ? before : wanted).settings, "bounded",
              "a setter left the wrong settings");
    expect<P>(after.pool.count == (refused ? before : wanted).pool.count, "no-stranding",
              "a setter started the wrong number of workers for the queue");
  }

  void prestart(Pool& pool) {
    const State before = read(pool);
    const bool started = in_pool([&] { return pool.prestart_core_thread(); });
    kept_queue(pool, before);
    expect_no_swallowed_throw(before);
    if (!alone_since(before)) return;
    const bool due = before.admits_idle_worker() && before.pool.count < before.settings.core;
    expect<P>(started == due && read(pool).pool.count == before.pool.count + (due ? 1 : 0),
              "core-floor", "prestart did not start a worker exactly if the pool was below core");
  }

  bool remove(Pool& pool, std::uint32_t task) {
    const TaskHandle handle = sync_.await_receipt(task).handle;
    const State before = read(pool);
    const bool was_queued =
        count_queued([&](std::int64_t tag) { return tag == std::int64_t{task} + 1; }) == 1;
    const bool removed = in_pool([&] { return pool.remove(handle); });
    // After `release`, the call that gave the task to the pool may not have returned its handle.
    if (alone_since(before) && seen_.judge.tasks[task].accepted != 0 && !sync_.is_released()) {
      expect<P>(removed == was_queued, "one-fate",
                "remove did not remove a task exactly if it was queued");
    }
    return removed;
  }

  void purge(Pool& pool) {
    const State before = read(pool);
    // The futures of tasks with no tag are out of sight, so those may or may not be cancelled.
    const auto unknown = count_queued([](std::int64_t tag) { return tag == 0; });
    const auto cancelled = count_queued([this](std::int64_t tag) {
      if (tag == 0) return false;
      const auto task = static_cast<std::size_t>(tag - 1);
      const TaskRecord& record = seen_.judge.tasks[task];
      if (!record.can_be_cancelled() || record.start.verb == Verb::strand) return false;
      const auto state = sync_.peek(task).state();
      return state && state->is_cancelled();
    });
    const auto purged = static_cast<std::int64_t>(in_pool([&] { return pool.purge(); }));
    if (!alone_since(before)) return;
    expect<P>(purged >= cancelled && purged <= cancelled + unknown &&
                  read(pool).pool.queued == before.pool.queued - purged,
              "one-fate", "purge did not remove exactly the cancelled tasks");
  }

  void counters(Pool& pool) {
    const State before = read(pool);
    const Summary now = pool.summary();
    expect<P>(now.pool_size <= now.largest_pool_size, "bounded",
              "pool_size is above largest_pool_size");
    if (!alone_since(before)) return;
    const RunState state = before.pool.run_state;
    const bool has_ended = state == RunState::tidying || state == RunState::terminated;
    const std::int64_t capacity = seen_.scenario.pool.queue.value_or(limit::number);
    expect<P>(now.run_state == state &&
                  std::int64_t(now.queue_size) == std::min(before.pool.queued, capacity) &&
                  (!has_ended || now.pool_size == 0),
              "bounded", "the summary is not that of the pool");
    P::quietly([&] {
      expect<P>(pool.is_shutdown() == (state != RunState::running) &&
                    pool.is_terminated() == (state == RunState::terminated) &&
                    pool.is_terminating() == (pool.is_shutdown() && !pool.is_terminated()),
                "monotone",
                "is_shutdown, is_terminating and is_terminated disagree with the run state");
    });
  }

  struct Settings {
    std::int64_t core, max;
    std::chrono::nanoseconds keep_alive;
    bool core_times_out;
    bool operator==(const Settings&) const = default;

    [[nodiscard]] bool are_valid() const {
      return max >= 1 && core <= max && (!core_times_out || keep_alive.count() != 0);
    }
  };

  struct State {
    PoolState pool;
    Settings settings;
    std::size_t switches, faults;
    int factory_throws;

    [[nodiscard]] bool admits_idle_worker() const {
      return pool.run_state == RunState::running ||
             (pool.run_state == RunState::shutdown && pool.queued > 0);
    }
  };

  State read(Pool& pool) const {
    State state{};
    // On real threads no call is known to be alone, and these reads would order the threads.
    if (!P::counts_switches) return state;
    P::quietly([&] {
      state = {seen_.peek(),
               {std::int64_t(pool.core_pool_size()), std::int64_t(pool.maximum_pool_size()),
                pool.keep_alive_time(), pool.allows_core_thread_timeout()},
               P::switches(),
               P::faults(),
               seen_.factory_throws};
    });
    return state;
  }

  /// After `execute` or `submit` has returned. Queueing a task starts a worker only if there is
  /// none.
  void gave_task(Pool& pool, const State& before) const {
    kept_queue(pool, before);
    if (before.pool.count < before.settings.core) expect_no_swallowed_throw(before);
    if (!alone_since(before) || seen_.rejections != 0) return;
    const PoolState now = read(pool).pool;
    const bool may_start = now.queued == before.pool.queued || before.pool.count == 0;
    expect<P>(now.count <= before.pool.count + (may_start ? 1 : 0), "admission",
              "a task started a worker too many");
  }

  /// Even when a start fails, queued tasks are failed only if the pool has no worker.
  void kept_queue(Pool& pool, const State& before) const {
    if (!P::counts_switches || P::switches() != before.switches || before.pool.count == 0 ||
        seen_.rejections != 0)
      return;
    expect<P>(read(pool).pool.queued >= before.pool.queued, "one-fate",
              "a queued task was failed, though there is a worker");
  }

 private:
  /// After a call that has returned, and whose first act was to start a core worker.
  void expect_no_swallowed_throw(const State& before) const {
    const bool had_one_fault =
        P::counts_switches && P::switches() == before.switches && P::faults() == before.faults + 1;
    expect<P>(!had_one_fault || seen_.factory_throws == before.factory_throws, "admission",
              "the factory threw, and its caller was not told");
  }

  static bool alone_since(const State& before) {
    return P::counts_switches && P::switches() == before.switches && P::faults() == before.faults;
  }

  template <class Matches>
  [[nodiscard]] std::int64_t count_queued(const Matches& matches) const {
    std::int64_t count = 0;
    if (!P::counts_switches) return count;
    P::quietly([&] { count = std::ranges::count_if(seen_.monitor->queued_tags(), matches); });
    return count;
  }

  static void call_setter(Pool& pool, const Action& action) {
    switch (action.verb) {
      case Verb::set_core: pool.set_core_pool_size(action.first); break;
      case Verb::set_sizes: pool.set_pool_sizes(action.first, action.first); break;
      case Verb::set_max: pool.set_maximum_pool_size(action.first); break;
      case Verb::set_keep_alive:
        pool.set_keep_alive_time(std::chrono::milliseconds(action.first));
        break;
      default: pool.allow_core_thread_timeout(action.first != 0);
    }
  }

  /// Raising the size that the pool grows to starts a worker for each queued task, up to the rise.
  [[nodiscard]] State after_setter(State state, const Action& action) const {
    const auto raise = [&](std::int64_t& size, bool starts_workers) {
      const std::int64_t rise = action.first - std::exchange(size, action.first);
      if (!starts_workers || !state.admits_idle_worker()) return;
      state.pool.count +=
          std::max<std::int64_t>(std::min({rise, state.pool.queued, size - state.pool.count}), 0);
    };
    switch (action.verb) {
      case Verb::set_core: raise(state.settings.core, true); break;
      case Verb::set_sizes: raise(state.settings.core, true); [[fallthrough]];
      case Verb::set_max:
        raise(state.settings.max, seen_.scenario.pool.grow_before_queueing);
        break;
      case Verb::set_keep_alive:
        state.settings.keep_alive = std::chrono::milliseconds(action.first);
        break;
      default: state.settings.core_times_out = action.first != 0;
    }
    return state;
  }

  Observed<P>& seen_;
  ScriptSync<P>& sync_;
};

}  // namespace lockstep::check
