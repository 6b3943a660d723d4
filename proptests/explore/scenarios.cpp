// Generated scenarios on the platform that ships. Under `explore`, each schedule draws its own
// scenario, so data races and the native platform get the generator's variety.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "check/run/run.hpp"
#include "check/scenario/files.hpp"
#include "check/scenario/generator.hpp"
#include "lockstep/detail/platform/native_platform.hpp"
#include "pick.hpp"

namespace lockstep::check {
namespace {

/// The native platform, with what a `TestPlatform` adds.
struct Explored : detail::NativePlatform {
  static inline RelaxedCounter threads, starts_that_may_fail, failed_starts;
  static inline thread_local ThreadId id = 0;

  static constexpr std::size_t block_size = 2;
  static constexpr std::size_t spare_blocks = 1;

  static Thread start_client(const std::string& name, Task body, Task last = [] {}) {
    auto first = [number = threads.add(), body = std::move(body)]() mutable {
      id = static_cast<ThreadId>(number);
      Task(std::move(body))();
    };
    return NativePlatform::start_thread(name, std::move(first), std::move(last));
  }

  static Thread start_thread(const std::string& name, Task body, Task last,
                             const ThreadSettings& /*settings*/) {
    if (start_fails())
      throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
    return start_client(name, std::move(body), std::move(last));
  }

  static bool start_fails() {
    if (starts_that_may_fail <= 0 || pick(2) == 0 || starts_that_may_fail.add(-1) < 0) return false;
    failed_starts.add();
    return true;
  }
  static std::size_t faults() { return static_cast<std::size_t>(int{failed_starts}); }
  static std::size_t pick(std::size_t options) { return lockstep_detail_pick(options); }

  static ThreadId self() { return id; }
  static void await_rest() { lockstep_detail_await_rest(); }
  [[noreturn]] static void end_thread() { pthread_exit(nullptr); }
  static void quietly(const auto& action) { action(); }
  /// It runs under `--memory sc`, where no load is stale. A weak order still shows as a race.
  static void fence() {}
  static constexpr bool counts_switches = false;
  static std::size_t switches() { return 0; }
  static bool clock_is_ordered() { return false; }

  static void fail(const model::Breach& breach) {
    std::fprintf(stderr, "Broken promise %s: %s.\n", breach.promise.c_str(),
                 breach.sentence.c_str());
    std::abort();
  }
  static bool failed() { return false; }
  static bool tracing() { return false; }
  static void note(std::string_view /*text*/) {}
};

}  // namespace
}  // namespace lockstep::check

int main() {
  namespace check = lockstep::check;
  const check::Scenario scenario = check::generate(lockstep::tests::pick_seed());
  std::puts(check::to_json(scenario).c_str());  // Shown only for a run that fails.
  check::Explored::starts_that_may_fail.set(static_cast<int>(scenario.failing_thread_starts));
  check::Run<check::Explored> run(scenario, /*monitor=*/nullptr);
  run.play();
  check::Explored::await_rest();
}
