// The user's code may destroy the pool in the middle of any call. AddressSanitizer is the judge of
// what the call then touches; without it, these still show that nothing hangs.
#include <atomic>
#include <memory>

#include "support.hpp"

namespace lockstep::tests {
namespace {

class Destruction : public testing::Test {
 protected:
  ThreadPoolExecutor& make(Options options) {
    ended_ = std::make_shared<Gate>();
    options.terminated = [ended = ended_, hook = options.terminated] {
      if (hook) hook();
      ended->open();
    };
    pool_ = new ThreadPoolExecutor(std::move(options));
    return *pool_;
  }

  void destroy() { delete pool_.exchange(nullptr); }

  /// Destroys the pool when its last copy goes.
  std::shared_ptr<void> destroyer() {
    return {nullptr, [this](void*) { destroy(); }};
  }

  ThreadFactory destroying_factory() {
    return [this](std::uint64_t) {
      destroy();
      return ThreadSetup{};
    };
  }

  void TearDown() override {
    ended_->wait();
    EXPECT_EQ(pool_, nullptr);
    until([this] { return ended_.use_count() == 1; });
  }

 private:
  std::atomic<ThreadPoolExecutor*> pool_ = nullptr;
  std::shared_ptr<Gate> ended_;
};

TEST_F(Destruction, ByATaskWhileExecuteIsStillReturning) {
  for (int round = 0; round < 1000; ++round) {
    make({.core_pool_size = std::size_t(round % 2), .maximum_pool_size = 1}).execute([this] {
      destroy();
    });
    TearDown();
  }
}

TEST_F(Destruction, ByTheRejectionHandler) {
  auto& pool = make({.rejection_handler = [this](Task task, RejectionContext& context) {
    destroy();
    EXPECT_FALSE(context.offer(task, 1h));
  }});
  pool.shutdown();
  EXPECT_TRUE(pool.submit([] {}).is_cancelled());
}

TEST_F(Destruction, ByTheFactoryInExecute) {
  auto& pool = make({.core_pool_size = 1, .thread_factory = destroying_factory()});
  EXPECT_THROW(pool.execute([] {}), RejectedExecution);
}

TEST_F(Destruction, ByTheFactoryInPrestart) {
  auto& pool = make({.core_pool_size = 3, .thread_factory = destroying_factory()});
  EXPECT_EQ(pool.prestart_all_core_threads(), 1U);
}

TEST_F(Destruction, ByTheFactoryInASetter) {
  auto& pool = make({.core_pool_size = 1, .maximum_pool_size = 3});
  const Occupant occupant(pool);
  const auto queued = pool.submit([] { return 1; });
  pool.set_thread_factory(destroying_factory());
  pool.set_core_pool_size(3);
  EXPECT_EQ(queued.get(), 1);
}

TEST_F(Destruction, ByTheTerminatedHook) {
  make({.terminated = [this] { destroy(); }}).shutdown();
}

TEST_F(Destruction, ByAStopCallback) {
  Gate registered;
  auto& pool = make({.core_pool_size = 1});
  pool.execute([&](const std::stop_token& stop) {
    std::atomic<bool> called = false;
    const std::stop_callback callback(stop, [&] {
      destroy();
      called = true;
    });
    registered.open();
    until([&] { return called.load(); });
  });
  registered.wait();
  pool.execute([] {});
  EXPECT_LE(pool.shutdown_now().size(), 1U);
  TearDown();
}

TEST_F(Destruction, ByATaskThatCancelDestroys) {
  auto& pool = make({.core_pool_size = 1, .remove_on_cancel = true});
  Occupant occupant(pool);
  const auto release_and_destroy = [&](void*) {
    occupant.release();
    destroy();
  };
  EXPECT_TRUE(
      pool.submit([last = std::shared_ptr<void>(nullptr, release_and_destroy)] {}).cancel());
}

TEST_F(Destruction, ByATaskThatPurgeDestroys) {
  std::shared_ptr<void> last;
  const auto keep_last = [&](Task task) -> Task {
    return [task = std::move(task), kept = std::move(last)]() mutable { task(); };
  };
  auto& pool = make({.core_pool_size = 1, .decorator = keep_last});
  Occupant occupant(pool);
  last = {nullptr, [&](void*) {
            occupant.release();
            destroy();
          }};
  pool.submit([] {}).cancel();
  pool.submit([] {}).cancel();
  EXPECT_EQ(pool.purge(), 1U);
}

TEST_F(Destruction, ByAFactoryThatASetterReplaces) {
  auto& pool = make({});
  pool.set_thread_factory([last = destroyer()](std::uint64_t) { return ThreadSetup{}; });
  pool.set_thread_factory(named_threads("other"));
}

TEST_F(Destruction, ByTheFirstTaskOfInvokeAll) {
  auto& pool =
      make({.core_pool_size = 1, .queue_capacity = 0, .rejection_handler = policy::block()});
  const std::vector<std::function<void()>> tasks{[this] { destroy(); }, [] {}};
  EXPECT_THROW(pool.invoke_all(tasks), RejectedExecution);
}

TEST_F(Destruction, ByAWorkersOwnVariable) {
  Log log;
  make({.core_pool_size = 0, .keep_alive = 0s, .error_handler = log.errors()}).execute([this] {
    static thread_local const std::shared_ptr<void> kept = destroyer();
  });
  TearDown();
  EXPECT_EQ(log.entries(), Entries{});
}

TEST(Handle, OfADeadPoolNamesNothingInALaterOne) {
  TaskHandle old;
  for (int round = 0; round < 20; ++round) {
    auto pool = single_thread_executor();
    const Occupant occupant(pool);
    const TaskHandle queued = pool.execute([] {});
    EXPECT_FALSE(pool.remove(std::exchange(old, queued)));
  }
}

}  // namespace
}  // namespace lockstep::tests
