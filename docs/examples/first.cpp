#include <lockstep/lockstep.hpp>

using namespace std::chrono_literals;

int main() {
  lockstep::ThreadPoolExecutor pool(
      {.core_pool_size = 2, .maximum_pool_size = 8, .keep_alive = 30s, .queue_capacity = 100});
  pool.execute([] { /* … */ });  // Throws lockstep::RejectedExecution if the pool is full.
  auto answer = pool.submit([]([[maybe_unused]] const std::stop_token& stop) { return 42; });
  const int value = answer.get();
  pool.shutdown();
  return pool.await_termination(5s) && value == 42 ? 0 : 1;
}
