// Compiles the whole pool, on both queues, and runs a little of it.
#include <functional>
#include <lockstep/detail/queue/plain_queue.hpp>
#include <lockstep/lockstep.hpp>
#include <vector>

using lockstep::detail::NativePlatform;
template class lockstep::BasicThreadPoolExecutor<NativePlatform>;
template class lockstep::BasicThreadPoolExecutor<NativePlatform,
                                                 lockstep::detail::PlainQueue<NativePlatform>>;

int main() {
  lockstep::ThreadPoolExecutor pool(
      {.core_pool_size = 2, .queue = std::make_shared<lockstep::PriorityQueue>()});
  const std::vector<std::function<int(std::stop_token)>> tasks{
      [](const std::stop_token& stop) {
        while (!stop.stop_requested()) std::this_thread::yield();
        return 0;
      },
      [](const std::stop_token&) { return 7; }};
  // Past what a 32-bit time_t holds.
  return pool.invoke_any(tasks, std::chrono::years(90)) == 7 ? 0 : 1;
}
