// The library's first example, to the letter, including its unused parameter.
#include <lockstep/lockstep.hpp>

using namespace std::chrono_literals;

int main() {
  // clang-format off
  // NOLINTBEGIN(performance-unnecessary-value-param)
  lockstep::ThreadPoolExecutor pool({.core_pool_size = 2, .maximum_pool_size = 8,
                                     .keep_alive = 30s, .queue_capacity = 100});   // lockstep::Options
  pool.execute([] { /* … */ });                        // throws lockstep::RejectedExecution by default
  auto answer = pool.submit([](std::stop_token stop) { return 42; });
  answer.get();
  pool.shutdown();
  pool.await_termination(5s);
  // NOLINTEND(performance-unnecessary-value-param)
  // clang-format on
  return answer.is_done() ? 0 : 1;
}
