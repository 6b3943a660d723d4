// What a user of the pool could write down about a run, and the promises judged from it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "check/scenario.hpp"
#include "model/promises.hpp"

namespace lockstep::check {

/// A counter that orders nothing, so that it cannot hide a race from ThreadSanitizer.
class Tally {
 public:
  operator int() const { return value_.load(std::memory_order_relaxed); }
  int add(int amount = 1) { return value_.fetch_add(amount, std::memory_order_relaxed) + amount; }
  void set(int value = 1) { value_.store(value, std::memory_order_relaxed); }
  void raise_to(int value) {
    for (int now = *this; now < value;)
      value_.compare_exchange_weak(now, value, std::memory_order_relaxed);
  }

 private:
  std::atomic<int> value_{0};
};

/// Adds one to a tally for the length of a scope.
class Counted {
 public:
  explicit Counted(Tally& tally) : tally_(tally) { tally_.add(); }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { tally_.add(-1); }

 private:
  Tally& tally_;
};

enum Refusal : std::uint8_t { not_refused, rejected, taken_back, failed };

struct TaskRecord {
  Tally created, destroyed, runs, returned;
  Tally refusal;
  Tally excused;      ///< It may or may not run.
  Tally turned_away;  ///< It is with the rejection handler, or stayed there.
  Tally given_to_worker;
  Tally stop_allowed;  ///< Someone has asked to cancel it with a stop request.
  Tally stop_due;      ///< And that call has returned true.
};

/// What the pool says of itself at rest.
struct Snapshot {
  model::Rest rest;
  std::int64_t pool_size;
  std::int64_t active_count;
  std::int64_t completed;
};

class Ledger {
 public:
  explicit Ledger(const Scenario& scenario);

  std::vector<TaskRecord> tasks;
  /// For each script, one more than the index of the step that it is in, or 0.
  std::vector<Tally> position;
  Tally workers, in_task, hooked, peak_count, terminated_hooks;
  Tally shutdown_returned, stop_begun, stop_returned;
  Tally awaiting_termination, awaiting_room;

  /// The highest maximum size that the scenario can set.
  [[nodiscard]] int ceiling() const { return ceiling_; }

  /// Fills in the rest of `snapshot.rest` from the ledger.
  [[nodiscard]] std::optional<model::Breach> judge(Snapshot snapshot, bool starts_failed) const;

  [[nodiscard]] const Step* current_step(std::size_t script) const;
  /// Who waits for what. Empty if no script is under way.
  [[nodiscard]] std::string waits() const;
  /// Each task's fate, the run state and the worker count, as spec/pool.pml prints them.
  [[nodiscard]] std::string outcome(int run_state) const;

 private:
  [[nodiscard]] bool has_room(const model::Rest& rest) const;

  const Scenario& scenario_;
  int ceiling_;
  int lowest_core_;
};

}  // namespace lockstep::check
