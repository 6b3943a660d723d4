#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "lockstep/detail/roster.hpp"
#include "lockstep/detail/worker.hpp"

namespace lockstep::detail {

struct WorkerCounts {
  std::size_t size;
  std::size_t largest;
  std::size_t active;
  std::uint64_t completed;
};

/// What the main lock guards: the workers, the largest size so far and the completed count.
template <Platform P>
class WorkerSet {
 public:
  void add(const std::shared_ptr<Worker<P>>& worker) {
    roster_.add(worker->set_entry, worker);
    largest_ = std::max(largest_, roster_.members().size());
  }

  /// Does nothing if the worker is not in the set.
  void remove(Worker<P>& worker) {
    if (roster_.remove(worker.set_entry)) completed_ += worker.take_completed();
  }

  void interrupt_idle(Where where = Where::current()) {
    for (const auto& worker : roster_.members()) worker->interrupt_if_idle(where);
  }

  void interrupt_one_idle(Where where = Where::current()) {
    for (const auto& worker : roster_.members()) {
      if (worker->interrupt_if_idle(where)) return;
    }
  }

  [[nodiscard]] std::vector<std::shared_ptr<Worker<P>>> copy() const {
    return {roster_.members().begin(), roster_.members().end()};
  }

  [[nodiscard]] WorkerCounts counts() const {
    WorkerCounts counts{roster_.members().size(), largest_, 0, completed_};
    for (const auto& worker : roster_.members()) {
      // In this order, a task that is just finishing is never missed by both.
      if (worker->is_busy()) ++counts.active;
      counts.completed += worker->completed();
    }
    return counts;
  }

 private:
  Roster<Worker<P>> roster_;
  std::size_t largest_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace lockstep::detail
