#include <atomic>
#include <lockstep/lockstep.hpp>

int main() {
  std::atomic<int> done = 0;
  {
    lockstep::ThreadPoolExecutor pool({.core_pool_size = 0,
                                       .maximum_pool_size = 4,
                                       .queue_capacity = 16,
                                       .rejection_handler = lockstep::policy::block(),
                                       .grow_before_queueing = true,
                                       .thread_factory = lockstep::named_threads("upload")});
    for (int i = 0; i < 1000; ++i) pool.execute([&] { ++done; });
  }  // Finishes every accepted task.
  return done == 1000 ? 0 : 1;
}
