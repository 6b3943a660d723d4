// Asio's handlers on a pool.
#include <utility>  // Asio 1.22 uses it and does not include it.
// clang-format off
#include <asio.hpp>
#include "lockstep/asio.hpp"
// clang-format on

#include "support.hpp"

namespace lockstep::tests {
namespace {

asio::awaitable<void> heartbeat(std::chrono::microseconds period) {
  asio::steady_timer timer(co_await asio::this_coro::executor);
  for (;;) {
    timer.expires_after(period);
    co_await timer.async_wait(asio::use_awaitable);
  }
}

TEST(Asio, AContextMayEndWhileItsTimersFire) {
  auto pool = fixed_thread_pool(2);
  const auto held = std::make_shared<int>();
  for (int round = 0; round < 100; ++round) {
    const auto before = pool.completed_task_count();
    AsioContext context(pool);
    for (int i = 0; i < 50; ++i)
      asio::co_spawn(context, heartbeat(i * 2us), [held](const std::exception_ptr&) {});
    until([&] { return pool.completed_task_count() > before + 200; });
  }
  EXPECT_EQ(held.use_count(), 1);
}

}  // namespace
}  // namespace lockstep::tests
