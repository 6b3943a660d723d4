// Fills the queue while the only worker is held, and then empties it in one of three ways.
#include <random>

#include "lockstep/pool.hpp"
#include "stress/bench/loads.hpp"

namespace lockstep::bench {

double measure_scaling(const Load& load) {
  std::promise<void> release;
  auto pool = single_thread_executor();
  pool.execute([held = release.get_future()] { held.wait(); });

  std::vector<TaskHandle> handles;
  auto start = Clock::now();
  for (int i = 0; i < load.tasks; ++i) {
    if (load.shape == Shape::purge) {
      pool.submit([] {}).cancel();
    } else if (const TaskHandle handle = pool.execute([] {}); load.shape == Shape::removal) {
      handles.push_back(handle);
    }
  }
  std::ranges::shuffle(handles, std::mt19937(1));
  if (load.shape != Shape::backlog) start = Clock::now();
  for (const TaskHandle handle : handles) pool.remove(handle);
  if (load.shape == Shape::purge) pool.purge();
  release.set_value();
  pool.shutdown();
  pool.await_termination();
  return nanoseconds_since(start) / load.tasks;
}

}  // namespace lockstep::bench
