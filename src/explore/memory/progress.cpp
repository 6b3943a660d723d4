// From time to time a probe follows the threads for a few steps. A thread is in a cycle if it comes
// back to the same step with the same stack and registers.
#include "explore/memory/progress.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "explore/execution/upper_layers.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/address_space.hpp"
#include "explore/host/call_stack.hpp"
#include "explore/host/snapshot.hpp"
#include "explore/host/thread_slots.hpp"
#include "explore/memory/heap.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

/// Threads that only read the same places again for so many steps are in a livelock, even if they
/// count their tries.
constexpr std::size_t most_steps_without_change = 10'000'000;
constexpr std::size_t work_between_checks = 32;
constexpr std::size_t work_before_first_probe = 4000;
constexpr std::size_t most_work_between_probes = 200'000;
/// Busy threads stop the clock for so long. After that, each unit of work takes a microsecond.
constexpr std::size_t most_work_at_one_time = 250'000;
/// Then time speeds up, so that a busy wait for a long sleep ends.
constexpr std::size_t work_before_time_speeds_up = 10'000'000;

/// Of the saved regions and the heap, as they are now.
std::uint64_t hash_of_memory() {
  std::uint64_t hash = hash_of(0, heap_in_use());
  for (const Bytes region : saved_regions()) hash = hash_of(hash, region);
  for (std::size_t slot = 0; slot < execution.process->in_slot.size(); ++slot)
    hash = hash_of(hash, ThreadSlot::at(slot).variables());
  return hash;
}

class Probe {
 public:
  enum class Finding : std::uint8_t { busy, rereading, cycle };

  Probe(std::size_t steps, bool hashes_memory)
      : last_step_(execution.steps + (steps * scheduler().threads().size())),
        most_tries_(steps / 32) {
    if (hashes_memory) memory_ = hash_of_memory();
  }

  void note_write(std::uintptr_t word) {
    if (word - execution.self->stack_bottom >= execution.self->stack_bytes)
      before_writes_.try_emplace(word, *reinterpret_cast<const std::uint64_t*>(word));
  }

  /// Nothing while it goes on.
  std::optional<Finding> follow(const void* object) {
    for (const kernel::Context* thread : scheduler().threads()) {
      // A poller holds its lock at each of its steps, though a thread that wants it could have had
      // it.
      const bool has_lost_lock = thread->status == kernel::Status::locking &&
                                 thread->cell == object && execution.options->has_newest_rules;
      if (has_lost_lock || scheduler().can_run(*thread)) followed_[thread->id];
    }
    Followed& self = followed_[execution.self->id];
    if (!self.state) {
      self.object = object;
      self.state = hash_of_thread();
    } else if (self.object == object && (self.is_in_cycle || self.tries < most_tries_)) {
      ++self.tries;
      const bool is_back = self.state == hash_of_thread();
      self.is_in_cycle = self.is_in_cycle || is_back;
      if (is_back && all(&Followed::is_in_cycle) &&
          execution.outside_readings == outside_readings_ && writes_are_undone())
        return Finding::cycle;
    }
    constexpr std::size_t most_words = 4096;
    const bool has_tries_left = !all([&](const Followed& one) { return one.tries >= most_tries_; });
    if (has_tries_left && execution.steps < last_step_ && before_writes_.size() < most_words)
      return std::nullopt;
    const bool only_rereads = execution.steps_at_last_change <= first_step_ &&
                              writes_are_undone() &&
                              all([](const Followed& one) { return one.tries > 0; });
    return only_rereads ? Finding::rereading : Finding::busy;
  }

  /// Whether a thread that took no part will wake at a deadline.
  [[nodiscard]] bool another_will_wake() const {
    return std::ranges::any_of(scheduler().threads(), [&](const kernel::Context* thread) {
      return thread->status == kernel::Status::waiting && thread->deadline != kernel::never &&
             !followed_.contains(thread->id);
    });
  }

  [[nodiscard]] bool hashes_memory() const { return memory_.has_value(); }
  /// Also where code that is not instrumented writes.
  [[nodiscard]] bool memory_is_as_before() const { return memory_ == hash_of_memory(); }

 private:
  struct Followed {
    const void* object = nullptr;
    std::optional<std::uint64_t> state;
    std::size_t tries = 0;
    bool is_in_cycle = false;
  };

  template <class Test>
  [[nodiscard]] bool all(const Test& test) const {
    return std::ranges::all_of(followed_,
                               [&](const auto& entry) { return std::invoke(test, entry.second); });
  }

  [[nodiscard]] bool writes_are_undone() const {
    return unmappings_ == execution.unmappings &&
           std::ranges::all_of(before_writes_, [](const auto& entry) {
             return *reinterpret_cast<const std::uint64_t*>(entry.first) == entry.second;
           });
  }

  std::size_t first_step_ = execution.steps;
  std::size_t last_step_;
  std::size_t most_tries_;
  std::size_t outside_readings_ = execution.outside_readings;
  std::size_t unmappings_ = execution.unmappings;
  std::optional<std::uint64_t> memory_;
  std::map<ThreadId, Followed> followed_;
  std::map<std::uintptr_t, std::uint64_t> before_writes_;
};

class Progress {
 public:
  void check(const void* object) {
    end_run_if_past_limits();
    if (execution.work > execution.most_steps) {
      fail(unfinished,
           "threads were still moving after " + std::to_string(execution.steps - 1) + " steps");
    }
    if (!probe) {
      const Instant deadline = scheduler().next_deadline();
      pass_time(deadline);
      if (wants_probe(deadline)) begin_probe(/*hashes_memory=*/false);
    }
    if (probe) {
      if (const auto finding = probe->follow(object)) end_probe(*finding, object);
    }
    execution.work_at_next_check = probe ? 0 : execution.work + work_between_checks;
  }

  std::optional<Probe> probe;

 private:
  [[nodiscard]] bool wants_probe(Instant deadline) const {
    if (execution.work < work_at_last_probe_ + work_between_probes_) return false;
    const bool seems_to_wait =
        execution.self->rereads > 32 || execution.steps - execution.steps_at_last_change > 500;
    return execution.work >= std::min(work_before_first_probe, execution.most_steps / 4) ||
           (deadline != kernel::never && seems_to_wait);
  }

  void begin_probe(bool hashes_memory) {
    probe.emplace(std::max<std::size_t>(128, work_between_probes_ / 32), hashes_memory);
    skipped_fast_path_ = std::exchange(execution.skips_fast_path, no_key);
  }

  void end_probe(Probe::Finding finding, const void* object) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the probe made the finding
    const Probe ended = *std::exchange(probe, std::nullopt);
    execution.skips_fast_path = skipped_fast_path_;
    work_at_last_probe_ = execution.work;
    rereads_since_ =
        finding == Probe::Finding::busy ? std::nullopt : std::optional(execution.steps);
    if (finding == Probe::Finding::busy) last_busy_step_ = execution.steps;
    if (finding == Probe::Finding::cycle && ended.another_will_wake()) {
      scheduler().move_clock_to(scheduler().next_deadline());
      work_between_probes_ = work_between_checks;
      return;
    }
    if (finding == Probe::Finding::cycle && !ended.hashes_memory()) {
      begin_probe(/*hashes_memory=*/true);
      if (probe) probe->follow(object);
      return;
    }
    // Not at once: a thread that another keeps from a lock gets it within a few hundred tries.
    if (finding == Probe::Finding::cycle && ended.memory_is_as_before() && ++cycles_ > 1 &&
        execution.work >= std::min(work_before_first_probe, execution.most_steps / 4))
      fail(kernel::step_limit, "the threads that can move go round in a loop that changes nothing");
    if (finding != Probe::Finding::cycle) cycles_ = 0;
    const std::size_t idle_steps =
        execution.steps - std::max(execution.steps_at_last_change, last_busy_step_);
    if (idle_steps >= most_steps_without_change && !ended.another_will_wake()) {
      fail(kernel::step_limit,
           "for ten million steps, the threads that can move have only read the same places again");
    }
    work_between_probes_ =
        std::clamp<std::size_t>(2 * work_between_probes_, 500, most_work_between_probes);
  }

  /// A thread that polls for the end of another's sleep can always move, and so would stop the
  /// clock for good.
  void pass_time(Instant deadline) {
    const Instant now = scheduler().now();
    const std::size_t work = execution.work - std::exchange(work_at_last_check_, execution.work);
    if (now != time_reached_ || deadline == kernel::never) work_at_pause_ = execution.work;
    time_reached_ = now;
    const std::size_t work_since_pause = execution.work - work_at_pause_;
    const bool only_rereads = rereads_since_ && execution.steps_at_last_change <= *rereads_since_;
    if (deadline == kernel::never || (!only_rereads && work_since_pause < most_work_at_one_time))
      return;
    const std::size_t doublings =
        (std::max(work_since_pause, work_before_time_speeds_up) - work_before_time_speeds_up) /
        100'000;
    const Instant passed = std::chrono::microseconds(std::min<std::size_t>(work, 1000)
                                                     << std::min<std::size_t>(doublings, 40));
    time_reached_ = now + std::min(passed, deadline - now);
    scheduler().move_clock_to(time_reached_);
  }

  std::size_t work_at_last_check_ = 0;
  std::size_t work_at_last_probe_ = 0;
  std::size_t work_between_probes_ = work_between_checks;
  std::size_t work_at_pause_ = 0;  ///< When the clock last moved because every thread waited.
  Instant time_reached_{};
  std::optional<std::size_t> rereads_since_;
  std::size_t last_busy_step_ = 0;
  std::size_t cycles_ = 0;
  std::uint64_t skipped_fast_path_ = 0;
};

}  // namespace

std::uint64_t hash_of_thread() {
  const Registers registers = registers_of_program();
  const std::size_t offset = registers.stack_pointer - execution.self->stack_bottom;
  if (offset >= execution.self->stack_bytes) return execution.steps;  // Never the same twice.
  std::uint64_t hash =
      hash_of(registers.instruction, {reinterpret_cast<std::byte*>(registers.stack_pointer),
                                      execution.self->stack_bytes - offset});
  for (const std::uintptr_t value : registers.kept) hash = kernel::mix(hash, value);
  return hash;
}

[[gnu::noinline]] void check_progress(const void* object) {
  of_execution<Progress>().check(object);
}

void note_write(std::uintptr_t address, std::size_t size) {
  auto& probe = of_execution<Progress>().probe;
  if (!probe || descriptor_marked_at(address)) return;  // A mark is no memory that we could read.
  const std::uintptr_t end = address + std::min<std::size_t>(size, 1 << 16);
  for (std::uintptr_t word = address & ~std::uintptr_t{7}; word < end; word += 8)
    probe->note_write(word);
}

}  // namespace lockstep::explore
