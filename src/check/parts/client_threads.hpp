#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "check/parts/relaxed_counter.hpp"
#include "check/parts/test_platform.hpp"
#include "check/scenario/scenario.hpp"

namespace lockstep::check {

/// Which threads are the scenario's clients. On real threads a worker may start before the last
/// client does, so a thread's number does not tell.
template <TestPlatform P>
class ClientThreads {
 public:
  void add_this_thread(std::size_t client) { threads_[client].set(static_cast<int>(P::self())); }

  [[nodiscard]] bool has_this_thread() const {
    return std::ranges::count(threads_, static_cast<int>(P::self()),
                              [](const RelaxedCounter& thread) -> int { return thread; }) != 0;
  }

 private:
  std::array<RelaxedCounter, limit::clients> threads_;
};

}  // namespace lockstep::check
