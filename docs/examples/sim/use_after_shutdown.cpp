#include <lockstep/sim/gtest.hpp>

namespace sim = lockstep::sim;

// `shutdown` does not wait, so a task may write to a journal that has been closed.
TEST(Journal, IsClosedOnlyAfterItsLastWrite) {
  sim::check([] {
    sim::atomic<bool> open = true;
    sim::ThreadPoolExecutor pool({.core_pool_size = 1});
    pool.execute([&] { EXPECT_TRUE(open.load()) << "a write to a closed journal"; });
    pool.shutdown();
#ifdef FIXED
    pool.await_termination();
#endif
    open.store(false);
  });
}
