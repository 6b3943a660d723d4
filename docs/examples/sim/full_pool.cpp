#include <lockstep/sim/gtest.hpp>

namespace sim = lockstep::sim;

// Two requests can take both workers, and each then waits for a lookup that is queued behind it.
TEST(Server, AnswersEveryRequest) {
  sim::check([] {
    sim::ThreadPoolExecutor lookups({.core_pool_size = 2});
    sim::ThreadPoolExecutor requests({.core_pool_size = 2});
    const auto request = [&] {
#ifdef FIXED
      return lookups.submit([] { return 1; }).get();
#else
      return requests.submit([] { return 1; }).get();
#endif
    };
    const auto first = requests.submit(request);
    const auto second = requests.submit(request);
    EXPECT_EQ(first.get() + second.get(), 2);
  });
}
