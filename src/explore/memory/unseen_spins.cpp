#include "explore/memory/unseen_spins.hpp"

#include <algorithm>

#include "explore/execution/system_calls.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/modules.hpp"
#include "explore/memory/atomics.hpp"

namespace lockstep::explore {

void after_single_instruction(mcontext_t& registers) {
  constexpr std::size_t longest_round = 500;
  struct Round {
    std::array<greg_t, REG_RIP + 1> first{};
    std::size_t instructions = 0;
    std::size_t step = 0;
  };
  const bool is_in_program =
      mode == Mode::program &&
      !runtime_module().holds(static_cast<std::uintptr_t>(registers.gregs[REG_RIP]));
  if (!is_in_program) return void(registers.gregs[REG_EFL] &= ~trap_flag);
  const InMode in_runtime;
  auto& round = of_execution<Round>();
  const std::span now(registers.gregs, round.first.size());
  if (round.instructions++ == 0) {
    std::ranges::copy(now, round.first.begin());
    round.step = execution.steps;
  } else if (round.step != execution.steps || round.instructions > longest_round) {
    round = {};
    registers.gregs[REG_EFL] &= ~trap_flag;
  } else if (std::ranges::equal(now, round.first)) {
    round = {};
    const int error = errno;
    perform({SYS_sched_yield, {}});
    see_all_stores();
    errno = error;
  }
}

}  // namespace lockstep::explore
