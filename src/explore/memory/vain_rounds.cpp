#include "explore/memory/vain_rounds.hpp"

#include <map>
#include <span>
#include <utility>

#include "explore/execution/execution.hpp"
#include "explore/host/call_stack.hpp"
#include "explore/memory/places.hpp"

namespace lockstep::explore {
namespace {

struct Round {
  enum Writer : std::uint8_t { own_thread = 1, another_thread = 2 };

  Registers registers;
  std::size_t changes = 0;
  std::vector<std::uint64_t> stack;
  std::vector<std::uint8_t> writers;  ///< Of each of those words.
};
struct Rounds : std::map<ThreadId, Round> {};

/// Empty if the thread is on a stack of the program's own.
std::span<const std::uint64_t> stack_above(const Registers& registers) {
  const Thread& self = *execution.self;
  const std::size_t offset = registers.stack_pointer - self.stack_bottom;
  return {reinterpret_cast<const std::uint64_t*>(registers.stack_pointer),
          offset < self.stack_bytes ? (self.stack_bytes - offset) / sizeof(std::uint64_t) : 0};
}

}  // namespace

void begin_round() {
  if (!scheduler().is_systematic()) return;
  const Registers registers = registers_of_program();
  const auto stack = stack_above(registers);
  of_execution<Rounds>()[execution.self->id] = {registers,
                                                execution.self->changes,
                                                {stack.begin(), stack.end()},
                                                std::vector<std::uint8_t>(stack.size())};
  execution.has_rounds = true;
}

void end_round() {
  if (!execution.has_rounds) return;
  auto& rounds = of_execution<Rounds>();
  const auto own = rounds.find(execution.self->id);
  if (own == rounds.end()) return;
  const Round& round = own->second;
  if (round.changes != execution.self->changes || step_has_changed_memory())
    return void(rounds.erase(own));
  const Registers registers = registers_of_program();
  const auto stack = stack_above(registers);
  if (registers != round.registers || stack.empty()) return;
  for (std::size_t i = 0; i < stack.size(); ++i) {
    // A timed wait leaves its last reading of the clock there.
    if (stack[i] != round.stack[i] && round.writers[i] != Round::another_thread &&
        std::cmp_not_equal(stack[i], execution.self->last_reading.count()))
      return;
  }
  rounds.erase(own);
  scheduler().remark(kernel::Remark::went_round_in_vain);
}

Woken block_or_wake_spuriously(kernel::Cell& cell, kernel::Wait wait, Instant deadline) {
  wait.shows_spurious_wakes = true;
  end_round();
  const Woken woken = block(cell, wait, deadline);
  if (scheduler().woke_for_no_reason()) begin_round();
  return woken;
}

void note_write_in_round(std::uintptr_t address, std::size_t size) {
  for (auto& [thread, round] : of_execution<Rounds>()) {
    for (std::uintptr_t at = address - (address % 8); at < address + size; at += 8) {
      const std::size_t word = (at - round.registers.stack_pointer) / 8;
      if (word >= round.writers.size()) break;
      round.writers[word] |=
          thread == execution.self->id ? Round::own_thread : Round::another_thread;
    }
  }
}

}  // namespace lockstep::explore
