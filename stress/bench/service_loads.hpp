// The loads for timers, loops and subtasks, written once for every pool that has them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "stress/bench/loads.hpp"

namespace lockstep::bench {

/// Adds timers that are due at random in the hour after next, and cancels them in another order.
template <class Timers>
double measure_timers(const Load& load) {
  Timers timers;
  std::mt19937 random(1);
  std::vector<decltype(timers.add({}))> pending;
  pending.reserve(static_cast<std::size_t>(load.tasks));
  const auto start = Clock::now();
  for (int i = 0; i < load.tasks; ++i)
    pending.push_back(
        timers.add(std::chrono::hours(1) + std::chrono::microseconds(random() % 3'600'000'000)));
  const double adding = nanoseconds_since(start);
  std::ranges::shuffle(pending, random);
  const auto shuffled = Clock::now();
  for (auto& timer : pending) timers.cancel(timer);
  return (load.shape == Shape::timers_add ? adding : nanoseconds_since(shuffled)) / load.tasks;
}

template <class Pool>
void quick_sort(Pool& pool, std::span<std::uint32_t> items) {
  std::size_t low = 0;
  if (items.size() > 2000) {
    const auto is_low = [pivot = items[items.size() / 2]](std::uint32_t item) {
      return item < pivot;
    };
    low = items.size() - std::ranges::partition(items, is_low).size();
  }
  if (low == 0) {
    std::ranges::sort(items);
    return;
  }
  auto group = pool.make_group();
  group.run([&] { quick_sort(pool, items.first(low)); });
  quick_sort(pool, items.subspan(low));
  group.wait();
}

/// Gives `subtasks` subtasks in all, each of which splits what it has in two.
template <class Pool>
void grow_tree(Pool& pool, int subtasks) {
  if (subtasks == 0) return;
  auto group = pool.make_group();
  group.run([&] { grow_tree(pool, (subtasks - 1) / 2); });
  grow_tree(pool, subtasks / 2);
  group.wait();
}

template <class Pool>
double measure_fork_join(const Load& load) {
  Pool pool(load);
  pool.for_each(1000, [](int) { work_for(1000); });
  std::vector<std::uint32_t> items(load.shape == Shape::sort ? static_cast<std::size_t>(load.tasks)
                                                             : 0);
  std::ranges::generate(
      items, [random = std::mt19937(1)]() mutable { return static_cast<std::uint32_t>(random()); });
  const auto start = Clock::now();
  if (load.shape == Shape::sort) {
    quick_sort(pool, items);
  } else if (load.shape == Shape::subtask_tree) {
    grow_tree(pool, load.tasks);
  } else if (load.shape == Shape::subtasks) {
    auto group = pool.make_group();
    for (int i = 0; i < load.tasks; ++i) group.run([] {});
    group.wait();
  } else {
    pool.for_each(load.tasks, [&](int) { work_for(load.task_nanoseconds); });
  }
  return nanoseconds_since(start) / load.tasks;
}

}  // namespace lockstep::bench
