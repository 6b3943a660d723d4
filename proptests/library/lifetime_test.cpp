#include <atomic>

#include "support.hpp"

namespace lockstep::tests {
namespace {

/// Calls `action` in its destructor, whether or not it has been moved from.
struct Farewell {
  explicit Farewell(const std::function<void()>& last) : action(&last) {}
  Farewell(Farewell&& other) noexcept = default;
  Farewell& operator=(Farewell&&) = delete;
  ~Farewell() { (*action)(); }
  void operator()() const {}
  const std::function<void()>* action;
};

TEST(Lifetime, TheDestructorFinishesTasksThatStillSubmit) {
  std::atomic<int> accepted = 1;
  std::atomic<int> runs = 0;
  std::function<void()> chain;
  {
    auto pool = fixed_thread_pool(2);
    chain = [&] {
      ++runs;
      if (!detail::attempt([&] { pool.execute(chain); })) ++accepted;
    };
    pool.execute(chain);
    until([&] { return runs > 100; });
  }
  EXPECT_EQ(runs, accepted);
}

TEST(Lifetime, ATaskMayDestroyItsPool) {
  const auto terminated = std::make_shared<Gate>();
  Gate go;
  auto pool = std::make_shared<ThreadPoolExecutor>(
      Options{.core_pool_size = 1, .terminated = [terminated] { terminated->open(); }});
  pool->execute([pool, &go] { go.wait(); });
  const auto later = pool->submit([] { return 3; });
  pool.reset();
  go.open();
  EXPECT_EQ(later.get(), 3);
  terminated->wait();
  until([&] { return terminated.use_count() == 1; });
}

TEST(Lifetime, AFutureOutlivesItsPool) {
  const auto future = single_thread_executor().submit([] { return std::string("kept"); });
  EXPECT_EQ(future.get(), "kept");
}

TEST(Lifetime, ATasksDestructorMayCallIntoThePool) {
  for (const bool prioritised : {false, true}) {
    std::atomic<int> calls = 0;
    std::function<void()> takes_every_lock;
    ThreadPoolExecutor pool(
        {.core_pool_size = 1, .queue = prioritised ? std::make_shared<PriorityQueue>() : nullptr});
    takes_every_lock = [&] {
      pool.purge();
      pool.set_core_pool_size(pool.summary().largest_pool_size);
      detail::attempt([&] { pool.execute([] {}); });
      ++calls;
    };
    pool.prestart_core_thread();
    pool.execute(Farewell(takes_every_lock));
    pool.submit(Farewell(takes_every_lock)).get();
    Occupant occupant(pool);
    EXPECT_TRUE(pool.remove(pool.execute(Farewell(takes_every_lock))));
    pool.execute(Farewell(takes_every_lock));
    pool.shutdown_now();
    occupant.release();
    finish(pool);
    EXPECT_GE(calls, 4);
  }
}

TEST(Lifetime, AWorkerCannotAwaitItsOwnPool) {
  auto pool = single_thread_executor();
  auto other = single_thread_executor();
  other.shutdown();
  EXPECT_THROW(pool.submit([&] { pool.await_termination(); }).get(), std::logic_error);
  EXPECT_TRUE(pool.submit([&] { return other.await_termination(); }).get());
}

#ifdef __linux__
TEST(Lifetime, TheDestructorWaitsForAHookOnAnotherThread) {
  Log log;
  Gate in_hook;
  std::jthread other;
  {
    ThreadPoolExecutor pool({.error_handler = log.errors(), .terminated = [&, owner = gettid()] {
                               in_hook.open();
                               until([=] { return is_asleep(owner); });
                               std::this_thread::sleep_for(
                                   2ms);  // The time in which the destructor must not return.
                               log.add("hook");
                             }});
    other = std::jthread([&] { pool.shutdown(); });
    in_hook.wait();
  }
  EXPECT_EQ(log.entries(), Entries{"hook"});
}
#endif

}  // namespace
}  // namespace lockstep::tests
