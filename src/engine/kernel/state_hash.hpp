// A hash of the state of a run, for strategies that remember states. A thread's history is a hash
// of all that it has learnt, and so decides its own state. Their sum stands for the run.
#pragma once

#include <cstdint>
#include <utility>

#include "random.hpp"
#include "thread.hpp"

namespace lockstep::detail::kernel {

class StateHash {
 public:
  void begin_run(bool is_wanted) {
    is_wanted_ = is_wanted;
    ++run_;
    sum_ = cells_ = 0;
  }

  [[nodiscard]] std::uint64_t value() const { return sum_; }
  void add_thread(const Context& thread) { sum_ += thread.history; }

  void learn(Context& thread, std::uint64_t fact) {
    if (!is_wanted_) return;
    sum_ -= std::exchange(thread.history, mix(thread.history, fact));
    sum_ += thread.history;
  }

  void touch(Context& thread, Cell& cell, bool writes) {
    if (!is_wanted_) return;
    number_of(cell);
    learn(thread, cell.history);
    if (writes) cell.history = thread.history;
  }

  std::uint32_t number_of(Cell& cell) {
    if (std::exchange(cell.run, run_) != run_) cell.number = cells_++, cell.history = 0;
    return cell.number;
  }

 private:
  bool is_wanted_ = false;
  std::uint32_t run_ = 0;
  std::uint32_t cells_ = 0;
  std::uint64_t sum_ = 0;
};

}  // namespace lockstep::detail::kernel
