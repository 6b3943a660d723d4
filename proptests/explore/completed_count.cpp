// A worker stores its count of completed tasks with release. `wait_idle` may return on seeing it.
#include <cassert>
#include <lockstep/pool.hpp>

int main() {
  int written = 0;
  lockstep::ThreadPoolExecutor pool({.core_pool_size = 1});
  for (int round = 1; round <= 2; ++round) {
    pool.execute([&] { ++written; });
    pool.wait_idle();
    assert(written == round);
  }
}
