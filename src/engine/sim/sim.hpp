// Tests your own concurrent code over many schedules. docs/simulator.md is the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "lockstep/any_pool.hpp"
#include "lockstep/compose.hpp"
#include "lockstep/coroutine.hpp"
#include "lockstep/parallel_for.hpp"
#include "lockstep/priority_queue.hpp"
#include "lockstep/scheduled_thread_pool_executor.hpp"
#include "lockstep/strand.hpp"
#include "lockstep/task_group.hpp"
#include "primitives.hpp"

namespace lockstep::sim {

using ThreadPoolExecutor = BasicThreadPoolExecutor<detail::Platform>;
using ScheduledThreadPoolExecutor = BasicScheduledThreadPoolExecutor<detail::Platform>;
using TaskGroup = BasicTaskGroup<detail::Platform>;
template <class T>
using CompletionQueue = BasicCompletionQueue<detail::Platform, T>;
using AnyPool = BasicAnyPool<detail::Platform>;
using Strand = BasicStrand<detail::Platform>;
template <class T>
using Promise = BasicPromise<detail::Platform, T>;
using PriorityQueue = BasicPriorityQueue<detail::Platform>;
template <class T>
using Future = BasicFuture<detail::Platform, T>;

/// `ordered`: time stands still until no thread can move. `any`: any timeout may fire at any step.
using Clock = detail::kernel::Clock;

/// For `Settings::preemptions`: run every execution, each once.
inline constexpr std::size_t no_bound = ~std::size_t{0};

struct Settings {
  std::size_t schedules = 2000;
  std::uint64_t seed = 1;          ///< `LOCKSTEP_SEED` in the environment overrides it.
  std::string strategy = "blend";  ///< Or `random`, `pct`, `pos`, `place`, `pairs`, `exhaustive`.
  std::size_t preemptions = 2;     ///< For `exhaustive`, which stops at `schedules` too.
  std::size_t failing_thread_starts = 0;  ///< How many of a pool's thread starts may fail in a run.
  std::size_t max_steps = 20'000;         ///< A run that is longer fails.
  std::string name{};                     ///< A token only replays in a search of the same name.
  Clock clock = Clock::ordered;
  bool exhaustive_spurious_wake = false;  ///< Whether `exhaustive` also tries one in each run.
};

struct Result {
  bool passed = true;
  /// `assertion`, `exception`, `crash`, `deadlock`, `step-limit`, `misuse`, `nondeterminism`,
  /// `bad-token`, or `unfinished` for a search of no schedules, or an exhaustive one that ran out.
  std::string kind{};
  std::string report{};  ///< The cause, the shrunk steps and how to replay it.
  std::string token{};
  std::size_t schedules = 0;
  std::size_t executions = 0;  ///< The distinct ones that an exhaustive search has run.
  bool loops_cut = false;      ///< That search took a loop that changed nothing to be waiting.

  explicit operator bool() const { return passed; }
};

/// Runs `body` once for each schedule, until one fails. With a token in `LOCKSTEP_REPLAY`, runs
/// only that schedule, once. `body` must make all that it uses afresh each time.
[[nodiscard]] Result search(const std::function<void()>& body, const Settings& settings = {});

/// Fails the run unless `holds`. The run goes on to its end, so that it can free its memory.
void require(bool holds, const std::string& message = "a requirement does not hold",
             detail::Where where = detail::Where::current());

}  // namespace lockstep::sim
