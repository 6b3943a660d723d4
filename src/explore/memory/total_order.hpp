// The one order of all sequentially consistent operations. It need not be the order in which they
// run, so such a load may miss a store that has run, if nothing puts the store before it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

class TotalOrder {
 public:
  /// An operation on `location`, with the store that it makes or reads. Stores count up.
  struct Access {
    const void* location;
    std::size_t store;
    bool writes;
  };

  /// Fixes the order so far. Call at a sequentially consistent fence.
  void reset();
  /// Call once the running thread's view includes what `access` acquires.
  void add(const Access& access);
  /// Call before `add` for a load that has missed the store `newer`.
  void note_missed(const void* location, std::size_t newer);

  /// Whether the running thread's `load` can come before every operation on a newer store, the
  /// first of which was made in the step `since`.
  [[nodiscard]] bool may_come_first(const Access& load, std::size_t since) const;

 private:
  struct Operation {
    Access access;
    ThreadId thread;
    View view;
  };

  [[nodiscard]] std::size_t first_from(const void* location, std::size_t store) const;

  std::vector<Operation> operations_;  ///< Those past `count_` are kept for their memory.
  std::size_t count_ = 0;
  std::size_t first_step_ = execution.steps;
  std::size_t first_overtaken_ = SIZE_MAX;
};

}  // namespace lockstep::explore
