#include "stress/bench/loads.hpp"

namespace lockstep::bench {
namespace {

std::vector<Load> idle_loads() {
  using enum Shape;
  return {
      {.name = "1-producer"},
      {.name = "4-producers", .producers = 4, .workers = 4},
      {.name = "execute-all", .shape = batch},
      {.name = "promise-round-trip", .shape = promise, .tasks = 10'000},
      {.name = "submit-get", .shape = future, .tasks = 10'000},
      {.name = "1us-tasks", .tasks = 200'000, .task_nanoseconds = 1000},
      {.name = "100us-tasks", .tasks = 2000, .task_nanoseconds = 100'000},
      {.name = "back-pressure", .tasks = 500'000, .queue = Queue::bounded},
      {.name = "hand-off-bursts",
       .workers = 64,
       .tasks = 32'000,
       .bursts = 500,
       .queue = Queue::hand_off},
      {.name = "64-workers", .workers = 64, .tasks = 200'000},
      {.name = "for-100ns", .shape = parallel_for, .task_nanoseconds = 100},
      {.name = "for-10us", .shape = parallel_for, .tasks = 20'000, .task_nanoseconds = 10'000},
      {.name = "sort", .shape = sort, .tasks = 2'000'000},
      {.name = "then-chain", .shape = then_chain, .tasks = 100'000},
      {.name = "co-await", .shape = resumptions, .tasks = 100'000},
      {.name = "strand", .tasks = 200'000, .via = Via::strand},
      {.name = "when-all", .shape = when_all, .tasks = 100'000},
      {.name = "with-timeout", .shape = with_timeout, .tasks = 100'000},
      {.name = "asio-handlers", .tasks = 200'000, .via = Via::asio},
      {.name = "priorities", .tasks = 200'000, .queue = Queue::priority},
      {.name = "subtasks", .shape = subtasks, .tasks = 200'000},
      {.name = "subtask-tree", .shape = subtask_tree},
      {.name = "p99-latency", .shape = latency, .tasks = 2000, .task_nanoseconds = 100'000},
      {.name = "p99-latency-spin",
       .shape = latency,
       .tasks = 2000,
       .task_nanoseconds = 100'000,
       .spins = true},
      {.name = "idle-median", .shape = spaced, .workers = 4, .tasks = 300},
      {.name = "idle-p90", .shape = spaced, .workers = 4, .tasks = 300, .percentile = 90},
      {.name = "timers-add-100k", .shape = timers_add, .tasks = 100'000},
      {.name = "timers-add-1m", .shape = timers_add},
      {.name = "timers-cancel-100k", .shape = timers_cancel, .tasks = 100'000},
      {.name = "timers-cancel-1m", .shape = timers_cancel},
      {.name = "backlog-1m", .shape = backlog},
      {.name = "backlog-10m", .shape = backlog, .tasks = 10'000'000},
      {.name = "remove-100k", .shape = removal, .tasks = 100'000},
      {.name = "remove-1m", .shape = removal},
      {.name = "purge-100k", .shape = purge, .tasks = 100'000},
      {.name = "purge-1m", .shape = purge},
  };
}

Load on(Machine machine, Load load) {
  load.machine = machine;
  const std::string where = machine == Machine::busy ? "busy" : "one-core";
  if (load.shape == Shape::spaced) {
    load.name.replace(0, load.name.find('-'), where);
    return load;
  }
  load.name += '@' + where;
  // A pool that yields may take a whole time slice for each round trip.
  const bool is_round_trip = load.shape == Shape::promise || load.shape == Shape::latency;
  load.tasks /= is_round_trip ? 5 : 2;
  load.bursts = std::max(load.bursts / 2, 1);
  return load;
}

}  // namespace

const std::vector<Load>& loads() {
  static const std::vector<Load> all = [] {
    std::vector<Load> list = idle_loads();
    for (const Machine machine : {Machine::busy, Machine::one_core}) {
      for (const Load& load : idle_loads()) {
        if (!load.is_ours_alone() && !load.has_timers() && !load.spins)
          list.push_back(on(machine, load));
      }
    }
    return list;
  }();
  return all;
}

}  // namespace lockstep::bench
