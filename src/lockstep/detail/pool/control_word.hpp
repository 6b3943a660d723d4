// The run state and the worker count. The run state only moves forward:
//
//   RUNNING     accepts tasks
//   SHUTDOWN    refuses tasks and finishes the queue                   after `shutdown`
//   STOP        refuses tasks, drains the queue, interrupts workers    after `shutdown_now`
//   TIDYING     runs the `terminated` hook                             with no work or worker left
//   TERMINATED  wakes `await_termination`
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "lockstep/detail/platform/platform.hpp"
#include "lockstep/options.hpp"
#include "lockstep/run_state.hpp"

namespace lockstep::detail {

/// One reading of the control word. `count` is of reserved slots, not of live threads.
struct Word {
  RunState state;
  std::size_t count;

  static constexpr unsigned count_bits = 29;

  static Word unpack(std::uint32_t bits) {
    return {static_cast<RunState>(bits >> count_bits), bits & max_workers};
  }
  [[nodiscard]] std::uint32_t pack() const {
    return static_cast<std::uint32_t>(state) << count_bits | static_cast<std::uint32_t>(count);
  }

  [[nodiscard]] bool is_running() const { return state == RunState::running; }
  [[nodiscard]] bool is_shutdown() const { return state == RunState::shutdown; }
  [[nodiscard]] bool is_stopping() const { return state >= RunState::stop; }
};

/// Why a slot is released.
enum class Reason : std::uint8_t { not_started, no_more_work, abrupt_exit };

/// The run state and the worker count in one atomic, so that one compare-and-swap tests both.
template <Platform P>
class ControlWord {
 public:
  [[nodiscard]] Word load(Where where = Where::current()) const {
    return report(EventKind::read_word, bits_.load(), where);
  }

  /// Adds one slot if the word is still `seen`. If not, `seen` becomes the current word.
  bool try_reserve(Word& seen, Where where = Where::current()) {
    const Word next{seen.state, seen.count + 1};
    return swap(seen, next, EventKind::reserve, EventKind::reserve_lost, where);
  }

  bool try_retire(Word seen, Where where = Where::current()) {
    const Word next{seen.state, seen.count - 1};
    return swap(seen, next, EventKind::retire, EventKind::retire_lost, where);
  }

  bool try_tidy(Word seen, Where where = Where::current()) {
    return swap(seen, {RunState::tidying, 0}, EventKind::advance, EventKind::tidy_lost, where);
  }

  /// Subtracts one slot, whatever the word is. Only the checker uses the reason.
  void release_slot(Reason reason, Where where = Where::current()) {
    constexpr std::array events{EventKind::release_unused, EventKind::release_when_done,
                                EventKind::release_abruptly};
    report(events[static_cast<std::size_t>(reason)], bits_.fetch_sub(1) - 1, where);
  }

  /// Moves the run state to `target`, unless the state is already there or beyond.
  void advance(RunState target, Where where = Where::current()) {
    std::uint32_t bits = bits_.load();
    while (Word::unpack(bits).state < target) {
      const std::uint32_t next = Word{target, Word::unpack(bits).count}.pack();
      if (bits_.compare_exchange_strong(bits, next)) {
        report(EventKind::advance, next, where);
        return;
      }
    }
    report(EventKind::already_advanced, Word{target, 0}.pack(), where);
  }

 private:
  static Word report(EventKind kind, std::uint32_t bits, Where where) {
    P::observe({.kind = kind, .where = where, .word = bits});
    return Word::unpack(bits);
  }

  bool swap(Word& seen, Word next, EventKind won, EventKind lost, Where where) {
    std::uint32_t bits = seen.pack();
    const bool swapped = bits_.compare_exchange_strong(bits, next.pack());
    seen = swapped ? report(won, next.pack(), where) : report(lost, bits, where);
    return swapped;
  }

  Atomic<P, std::uint32_t> bits_{0};
};

}  // namespace lockstep::detail
