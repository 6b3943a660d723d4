#include <lockstep/lockstep.hpp>

using namespace std::chrono_literals;

int main() {
  auto pool = lockstep::fixed_thread_pool(2);
  auto search = pool.submit([](const std::stop_token& stop) {
    long candidate = 0;
    while (!stop.stop_requested()) ++candidate;
    return candidate;
  });
  if (!search.wait_for(10ms)) search.cancel();  // Sets this task's token, and no other.
  return search.is_cancelled() ? 0 : 1;
}
