// Ends a run when the time or the memory is used up, or when it no longer calls us at all.
#pragma once

#include <cstddef>

#include "engine/kernel/search/plan.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::explore {

void start_watchdog();

/// For a scope, runs end as `out_of_time` once `budget` is spent.
class TimeLimit {
 public:
  explicit TimeLimit(const kernel::Budget& budget);
  TimeLimit(TimeLimit&&) = delete;
  ~TimeLimit();

 private:
  const kernel::Budget* outer_;
};

/// For this process, and each copy of it.
void limit_memory(std::size_t megabytes);

void end_run_if_past_limits();

/// Of the processor. It is set for a thread that no longer calls us; see memory/unseen_spins.hpp.
inline constexpr long long trap_flag = 0x100;
inline constexpr std::size_t ticks_per_second = 20;

}  // namespace lockstep::explore
