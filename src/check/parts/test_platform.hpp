#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <string>

#include "engine/kernel/faults.hpp"
#include "lockstep/detail/platform/platform.hpp"
#include "model/promises.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

/// A platform that a scenario can be run on: the simulator, or real threads under stress.
template <class P>
concept TestPlatform = detail::Platform<P> && requires(Task body, model::Breach breach,
                                                       std::string text, void (*action)()) {
  // Like `start_thread`, but it is never made to fail.
  { P::start_client(text, std::move(body)) } -> std::same_as<typename P::Thread>;
  { P::self() } -> std::same_as<kernel::ThreadId>;
  // Returns when no other thread can move and no timeout is pending.
  P::await_rest();
  // Runs `action` outside the schedule and unseen by the model.
  P::quietly(action);
  // Orders the judge's counters against the pool's atomics, in a way that ThreadSanitizer
  // ignores.
  P::fence();
  // Unwinds the stack as `pthread_exit` does.
  P::end_thread();
  // Where they are counted, the same number twice means that no other thread moved in between.
  { P::counts_switches } -> std::convertible_to<bool>;
  { P::switches() } -> std::same_as<std::size_t>;
  // Whether time stands still for as long as any thread can move.
  { P::clock_is_ordered() } -> std::same_as<bool>;

  // Seeded decisions.
  { P::start_fails() } -> std::same_as<bool>;
  // How many thread starts and allocations have been failed so far.
  { P::faults() } -> std::same_as<std::size_t>;
  { P::pick(2) } -> std::same_as<std::size_t>;

  P::fail(breach);
  { P::failed() } -> std::same_as<bool>;
  { P::tracing() } -> std::same_as<bool>;
  P::note(text);
};

template <TestPlatform P>
void expect(bool holds, const char* promise, const char* otherwise) {
  if (!holds) P::fail({promise, otherwise});
}

/// Of every `_timed` action.
inline constexpr std::chrono::milliseconds patience{10};

/// Put one at the top of each function of ours that the pool calls: only the pool's own
/// allocations are failed.
struct NotInPool {
  const kernel::AllocationsMayFail scope{false};
};

/// Calls `action`, which calls the pool.
template <class Action>
decltype(auto) in_pool(const Action& action) {
  const kernel::AllocationsMayFail scope(true);
  return action();
}

}  // namespace lockstep::check
