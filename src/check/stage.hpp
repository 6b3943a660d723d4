#pragma once

#include <concepts>
#include <cstddef>
#include <stop_token>
#include <string>

#include "lockstep/detail/platform.hpp"
#include "model/promises.hpp"
#include "sim/schedule.hpp"

namespace lockstep::check {

/// A platform that a scenario can be run on: the simulator, or real threads under stress.
template <class P>
concept Stage = detail::Platform<P> && requires(Task body, model::Breach breach, std::string text,
                                                std::stop_token token, void (*action)()) {
  // Like `start_thread`, but it is never made to fail.
  { P::start_client(text, std::move(body)) } -> std::same_as<typename P::Thread>;
  { P::self() } -> std::same_as<sim::detail::ThreadId>;
  // Returns when no other thread can move and no timeout is pending.
  P::await_rest();
  // Runs `action` outside the schedule and unseen by the model.
  P::quietly(action);
  // Runs `action`, which may wait for another thread in a way that the platform cannot see.
  P::may_block(action);
  // Orders the ledger against the pool's atomics, in a way that ThreadSanitizer ignores.
  P::fence();
  { P::stop_requested(token) } -> std::same_as<bool>;

  // Seeded decisions.
  { P::start_fails() } -> std::same_as<bool>;
  { P::starts_failed() } -> std::same_as<bool>;
  { P::pick(2) } -> std::same_as<std::size_t>;

  P::fail(breach);
  { P::failed() } -> std::same_as<bool>;
  { P::tracing() } -> std::same_as<bool>;
  P::note(text);
};

}  // namespace lockstep::check
