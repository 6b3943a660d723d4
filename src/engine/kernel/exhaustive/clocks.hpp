// Vector clocks for the steps of one run.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "branches.hpp"
#include "footprint.hpp"

namespace lockstep::detail::kernel {

class Clocks {
 public:
  /// Adds the step at `position`, and returns its past, which includes itself. If `is_loose`, it
  /// does not follow the loose steps that it conflicts with.
  Past add_step(Position position, ThreadId thread, const Footprint& footprint, bool is_loose);
  /// Says that the latest step has unlocked the cell, with no step of its own for that.
  void add_unlock(std::uint32_t cell);
  /// Says that the next step of `thread` comes after the latest step.
  void follow_latest(ThreadId thread) { follow(thread, latest_); }
  /// Says that it comes after all steps of `other`.
  void follow_thread(ThreadId thread, ThreadId other) { follow(thread, past_of(other)); }

  /// What the next step of `thread` needs, whatever it touches.
  [[nodiscard]] Past past_of(ThreadId thread) const {
    return thread < threads_.size() ? threads_[thread] : Past();
  }
  [[nodiscard]] Past past_of_last_write(std::uint32_t cell) const {
    return cell < cells_.size() ? cells_[cell][writing] : Past();
  }

  Pasts pasts;

 private:
  static constexpr std::size_t writing = 1;
  static constexpr std::size_t loose = 2;
  /// The past of the steps on a cell, for each combination of those two bits.
  using Uses = std::array<Past, 4>;

  Uses& uses_of(std::uint32_t cell);
  void follow(ThreadId thread, Past past);

  std::vector<Uses> cells_;
  std::vector<Past> threads_;
  Past latest_;
  Past barrier_;
};

/// The order of a run's steps without the conflicts between steps on weak memory. Two of those may
/// run in either order and still make the same execution.
class FixedOrder {
 public:
  /// Steps are numbered as the scheduler counts them.
  [[nodiscard]] bool precedes(ThreadId thread, std::size_t step, std::size_t later) const {
    return later < by_step_.size() &&
           clocks.pasts.has(by_step_[later], thread, static_cast<Position>(step));
  }

  /// No step is kept before the first on weak memory, since no order between those depends on it.
  void add_step(std::size_t step, ThreadId thread, const Footprint& footprint) {
    if (by_step_.empty() && !footprint.is_on_weak_memory) return;
    by_step_.resize(step + 1);
    by_step_[step] = clocks.add_step(static_cast<Position>(step), thread, footprint,
                                     footprint.is_on_weak_memory);
  }

  Clocks clocks;

 private:
  std::vector<Past> by_step_;
};

}  // namespace lockstep::detail::kernel
