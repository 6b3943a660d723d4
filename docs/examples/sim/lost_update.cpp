#include <lockstep/sim/gtest.hpp>

namespace sim = lockstep::sim;

TEST(Account, KeepsEveryDeposit) {
  sim::check([] {
    sim::atomic<int> balance = 0;
    sim::ThreadPoolExecutor pool({.core_pool_size = 2});
    const auto deposit = [&] {
#ifdef FIXED
      balance.fetch_add(10);
#else
      const int seen = balance.load();
      balance.store(seen + 10);
#endif
    };
    pool.invoke_all(std::vector{deposit, deposit});
    EXPECT_EQ(balance.load(), 20);
  });
}
