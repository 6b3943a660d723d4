#include <linux/futex.h>

#include <algorithm>
#include <climits>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/story.hpp"
#include "explore/memory/atomics.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/memory/vain_rounds.hpp"
#include "explore/threads/threads.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

struct Futex {
  kernel::Cell sleepers;
  View released;
  void reset() { released.clear(); }
};

long wake_sleepers(const std::uint32_t* word, long most, std::uint32_t mask) {
  auto& futex = object_at<Futex>(word);
  std::vector<ThreadId> sleepers;
  for (const kernel::Context* thread : scheduler().threads()) {
    if (thread->status == kernel::Status::waiting && thread->cell == &futex.sleepers &&
        (thread_numbered(thread->id).futex_mask & mask) != 0)
      sleepers.push_back(thread->id);
  }
  const long woken = std::min(std::max(most, 1L), std::ssize(sleepers));
  for (long i = 0; i < woken; ++i) {
    const auto chosen = sleepers.begin() + static_cast<long>(scheduler().pick(sleepers.size()));
    scheduler().interrupt(*chosen);
    sleepers.erase(chosen);
  }
  scheduler().touch(futex.sleepers, /*writes=*/true);
  // The system call orders the waker's stores before the sleeper's loads, but not as a lock would.
  futex.released.join(execution.self->view, /*only_visibility=*/true);
  tick(*execution.self);
  note(Change::notify);
  show(woken > 0 ? "wake sleepers on @" : "wake nobody on @", {word, "atomic"});
  return woken;
}

long sleep_on(const std::uint32_t* word, std::uint32_t value, Instant deadline,
              std::uint32_t mask) {
  auto& futex = object_at<Futex>(word);
  for (;;) {
    if (read_futex(word) != value) return -EAGAIN;
    std::string wait;
    if (execution.story != nullptr) {
      show(("sleep, as @ is " + std::to_string(value)).c_str(), {word, "atomic"});
      wait = "sleeps until it is woken on @, which was " + std::to_string(value) +
             " when it went to sleep";
    }
    const Waiting waiting(wait.c_str(), {word, "atomic"});
    this_thread().futex_mask = mask;
    const Woken woken =
        block_or_wake_spuriously(futex.sleepers, {&object_of_futex(word).cell, Op::load}, deadline);
    acquire(futex.released);
    if (woken == Woken::by_restarting_signal && deadline == kernel::never) continue;
    return woken == Woken::normally ? 0 : woken == Woken::at_deadline ? -ETIMEDOUT : -EINTR;
  }
}

/// Changes a second word, and wakes its sleepers too if its old value passes a test.
long change_and_wake(const Call& call) {
  const auto code = call.get<std::uint32_t>(5);
  const auto twelve_bits_at = [&](unsigned shift) {
    return static_cast<std::int32_t>(code << (20 - shift)) >> 20;
  };
  const unsigned change = code >> 28U & 7U;
  const unsigned test = code >> 24U & 15U;
  if (change > FUTEX_OP_XOR || test > FUTEX_OP_CMP_GE) return -ENOSYS;
  auto operand = static_cast<std::uint32_t>(twelve_bits_at(12));
  if ((code >> 28U & FUTEX_OP_OPARG_SHIFT) != 0) operand = 1U << (operand % 32);
  auto* const second = call.get<std::uint32_t*>(4);
  const auto old = static_cast<std::int32_t>(update_futex(second, [&](std::uint32_t now) {
    return std::array{operand, now + operand, now | operand, now & ~operand, now ^ operand}[change];
  }));
  const std::int32_t bound = twelve_bits_at(0);
  const std::array passes{old == bound, old != bound, old<bound, old <= bound, old> bound,
                          old >= bound};
  const long woken =
      passes[test] ? wake_sleepers(second, call.get<int>(3), FUTEX_BITSET_MATCH_ANY) : 0;
  const auto* first = call.get<const std::uint32_t*>(0);
  step(Op::update, object_of_futex(first));
  return woken + wake_sleepers(first, call.get<int>(2), FUTEX_BITSET_MATCH_ANY);
}

long futex(const Call& call) {
  const auto* word = call.get<const std::uint32_t*>(0);
  const int command = call.get<int>(1) & FUTEX_CMD_MASK;
  const auto value = call.get<std::uint32_t>(2);
  const auto* time = call.get<const timespec*>(3);
  const bool is_calendar = (call.get<int>(1) & FUTEX_CLOCK_REALTIME) != 0;
  const bool has_mask = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  const std::uint32_t mask = has_mask ? call.get<std::uint32_t>(5) : FUTEX_BITSET_MATCH_ANY;
  const bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
  if (waits && time != nullptr && !is_valid_length(time)) return -EINVAL;
  if (is_calendar && command != FUTEX_WAIT_BITSET) return -ENOSYS;
  if (mask == 0 || number_of(word) % 4 != 0) return -EINVAL;
  if (command == FUTEX_WAKE_OP) return change_and_wake(call);
  step(Op::update, object_of_futex(word));
  switch (command) {
    case FUTEX_WAIT: return sleep_on(word, value, deadline_after(time), mask);
    case FUTEX_WAIT_BITSET:
      return sleep_on(word, value,
                      deadline_at(is_calendar ? CLOCK_REALTIME : CLOCK_MONOTONIC, time), mask);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET: return wake_sleepers(word, call.get<int>(2), mask);
    // A sleeper may wake for no reason, so one that would be moved to another word is woken
    // instead.
    case FUTEX_CMP_REQUEUE:
      if (read_futex(word) != call.get<std::uint32_t>(5)) return -EAGAIN;
      [[fallthrough]];
    case FUTEX_REQUEUE: return wake_sleepers(word, long{call.get<int>(2)} + call.get<int>(3), mask);
    default: refuse("futex operation " + std::to_string(command));
  }
}

}  // namespace

Rules futex_rules() { return {that_use(Uses::named_objects, {{SYS_futex, futex}})}; }

}  // namespace lockstep::explore
