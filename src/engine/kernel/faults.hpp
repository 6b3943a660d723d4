// Failures that the scheduler may inject.
#pragma once

#include <cstdint>
#include <utility>

#include "storage.hpp"

namespace lockstep::detail::kernel {

enum class Fault : std::uint8_t { thread_start, allocation };

/// Says, for a scope, whether the running code is the code under test, whose allocations may be
/// failed. Each scope lives on its fiber's stack, and every switch is made inside one that says no,
/// so each simulated thread has its own answer.
class AllocationsMayFail {
 public:
  explicit AllocationsMayFail(bool may) : before_(std::exchange(now, may)) {}
  AllocationsMayFail(AllocationsMayFail&&) = delete;
  ~AllocationsMayFail() { now = before_; }

  static inline constinit LOCKSTEP_PER_SCHEDULER bool now = false;

 private:
  bool before_;
};

}  // namespace lockstep::detail::kernel
