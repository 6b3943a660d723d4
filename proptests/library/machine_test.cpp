// The pool on a real machine: `fork`, limits on processors, and shared libraries.
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "shared_library.hpp"
#include "support.hpp"

namespace {
std::atomic<int> yields = 0;
}

// Replaces the C library's, to count the calls.
extern "C" int sched_yield() noexcept {
  ++yields;
  return static_cast<int>(syscall(SYS_sched_yield));
}

namespace lockstep::tests {
namespace {

/// Runs `body` in a forked child, and says whether it ended with every expectation met.
bool holds_in_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Fork, AStepThatBecomesDueInTheChildIsRefused) {
  auto pool = single_thread_executor();
  const Occupant occupant(pool);
  const auto pending = pool.submit([] {});
  const auto step = pending.recover(pool, [](const auto&) {});
  EXPECT_TRUE(holds_in_child([&] {
    pending.cancel();
    ASSERT_TRUE(step.is_done());
    EXPECT_TRUE(step.await_end(0s));
    EXPECT_EQ(pool.rejected_task_count(), 0U);
  }));
}

/// Asks for a stop just after a waiter has seen none.
struct LateStop : detail::NativePlatform {
  static inline std::stop_source source;
  static bool stop_requested(const std::stop_token& stop) {
    const bool seen = stop.stop_requested();
    source.request_stop();
    return seen;
  }
};

TEST(LateStops, OneJustBeforeACallerSleepsStillEndsItsWait) {
  BasicThreadPoolExecutor<LateStop> pool;
  const Occupant occupant(pool);
  EXPECT_FALSE(pool.wait_idle(LateStop::source.get_token()));
}

TEST(Fork, TheChildIsToldAndDoesNotHang) {
  auto pool = std::make_unique<ThreadPoolExecutor>(Options{.core_pool_size = 1});
  const auto done = pool->submit([] { return 1; });
  Occupant occupant(*pool);
  const auto pending = pool->submit([] { return 2; });
  const AnyPool any = *pool;
  EXPECT_TRUE(holds_in_child([&] {
    EXPECT_EQ(done.get(), 1);
    EXPECT_THROW(pending.get(), UsedAfterFork);
    EXPECT_THROW(pool->submit([] {}).get(), UsedAfterFork);
    EXPECT_THROW(any.execute([] {}), UsedAfterFork);
    EXPECT_THROW(pool->await_termination(), UsedAfterFork);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "fork", UsedAfterFork().what());
    pool->shutdown();
    EXPECT_TRUE(pool->shutdown_now().empty());
    pool.reset();
    EXPECT_EQ(single_thread_executor().submit([] { return 3; }).get(), 3);
  }));
  occupant.release();
  EXPECT_EQ(pending.get(), 2);
}

TEST(Fork, APoolThatHasStartedNoThreadWorksInTheChild) {
  auto pool = single_thread_executor();
  EXPECT_TRUE(holds_in_child([&] { EXPECT_EQ(pool.submit([] { return 1; }).get(), 1); }));
}

TEST(Processors, TheDefaultSizeFollowsAffinity) {
  EXPECT_TRUE(holds_in_child([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(ThreadPoolExecutor().core_pool_size(), 1U);
  }));
}

TEST(Processors, AWorkerHasTheSettingsOfThePoolsMakerAndNotOfItsStarter) {
  const auto settings = [] {
    const std::string own = thread_folder(gettid());
    return status("Cpus_allowed", own) + ' ' + status("SigBlk", own);
  };
  auto pool = single_thread_executor();
  std::jthread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    pool.prestart_core_thread();
  }).join();
  EXPECT_EQ(pool.submit(settings).get(), settings());
}

TEST(Processors, ThreadLocalVariablesDoNotComeOutOfTheStackSize) {
  static thread_local std::array<volatile char, 32 << 10> large;
  constexpr std::size_t asked = 64 << 10;
  ThreadPoolExecutor pool({.core_pool_size = 1, .stack_size = asked});
  const auto usable = [] {
    large[0] = 1;
    pthread_attr_t attributes;
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return static_cast<char*>(__builtin_frame_address(0)) - static_cast<char*>(bottom);
  };
  EXPECT_GE(pool.submit(usable).get(), asked - 4096);
}

TEST(Processors, AQuotaIsTheTightestOnThePathRoundedUp) {
  using Files = std::vector<std::pair<std::string, std::string>>;
  const auto quota = [](const std::string& groups, Files files) {
    const std::filesystem::path root = testing::TempDir() + "lockstep-" + std::to_string(getpid());
    files.emplace_back("../../../proc/self/cgroup", groups);
    for (const auto& [name, text] : files) {
      const auto path = (root / "sys/fs/cgroup" / name).lexically_normal();
      create_directories(path.parent_path());
      std::ofstream(path) << text;
    }
    const std::size_t found = detail::processor_quota(root);
    remove_all(root);
    return found;
  };
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "150000 100000\n"}}), 2U);
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "max 100000\n"}}), detail::no_quota);
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "100000\n"}}), detail::no_quota);
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "0 100000\n"}}), detail::no_quota);
  EXPECT_EQ(
      quota("0::/a/b\n", {{"a/cpu.max", "300000 100000\n"}, {"a/b/cpu.max", "800000 100000\n"}}),
      3U);
  EXPECT_EQ(quota("5:cpuset:/x\n4:cpu,cpuacct:/docker/hidden\n",
                  {{"cpu,cpuacct/cpu.cfs_quota_us", "250000\n"},
                   {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                   {"cpuset/cpu.cfs_quota_us", "1\n"},
                   {"cpuset/cpu.cfs_period_us", "100000\n"}}),
            3U);
  EXPECT_EQ(
      quota("4:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
      detail::no_quota);
  for (const std::string mount : {"cpu", "cpu,cpuacct", "cpuacct,cpu"}) {
    const std::vector<std::pair<std::string, std::string>> files{
        {mount + "/cpu.cfs_quota_us", "200000\n"}, {mount + "/cpu.cfs_period_us", "100000\n"}};
    EXPECT_EQ(quota("3:cpuacct,cpu:/\n", files), 2U) << mount;
    EXPECT_EQ(quota("3:cpu,cpuacct:/\n", files), 2U) << mount;
    EXPECT_EQ(quota("3:cpuacct:/\n", files), detail::no_quota) << mount;
  }
  // A container's mount may begin at its own group.
  EXPECT_EQ(quota("2:cpu:/all/one/job\n", {{"cpu/job/cpu.cfs_quota_us", "200000\n"},
                                           {"cpu/job/cpu.cfs_period_us", "100000\n"}}),
            2U);
  EXPECT_EQ(quota("3:memory:/\n", {{"cpu.max", "100000 100000\n"}}), detail::no_quota);
  EXPECT_EQ(quota("", {}), detail::no_quota);
}

TEST(BusyMachine, ThePoolNeverYields) {
  yields = 0;
  {
    ThreadPoolExecutor pool(
        {.core_pool_size = 2, .queue_capacity = 1, .rejection_handler = policy::block()});
    std::vector<std::jthread> callers(4);
    for (auto& caller : callers) {
      caller = std::jthread([&] {
        for (int i = 0; i < 500; ++i) pool.submit([] {}).get();
      });
    }
  }
  EXPECT_EQ(yields, 0);
  std::this_thread::yield();
  EXPECT_EQ(yields, 1);
}

TEST(SharedLibraries, AgreeOnWhichThreadsAndHandlesAreAPools) {
  const auto ended = std::make_shared<Gate>();
  ThreadPoolExecutor* theirs = make_pool_in_library([ended] { ended->open(); });
  {
    auto ours = single_thread_executor();
    const Occupant first(ours);
    const Occupant second(*theirs);
    ours.execute([] {});
    EXPECT_FALSE(ours.remove(theirs->execute([] {})));
  }
  // The library started the worker, and this program's copy of the code destroys the pool on it.
  theirs->execute([theirs] { delete theirs; });
  ended->wait();
  until([&] { return ended.use_count() == 1; });
}

}  // namespace
}  // namespace lockstep::tests
