// Which steps of a run depend on which.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "branching.hpp"

namespace lockstep::detail::kernel {

/// All that a step reads and writes, which is known before the step is taken.
struct Footprint {
  static constexpr std::uint32_t no_cell = ~std::uint32_t{0};

  std::array<std::uint32_t, 2> cells{no_cell, no_cell};
  bool writes = false;
  bool reaches_everything = false;

  /// Whether the order of the two can matter.
  [[nodiscard]] bool conflicts_with(const Footprint& other) const;
};

class Order {
 public:
  Order() = default;
  explicit Order(std::optional<Dependency> without) : without_(without) {}

  /// Of the step that `thread` would take if it moved for the reason `wake`.
  Footprint footprint_of(const Context& thread, Wake wake);

  /// Adds the step at `position`, and returns its past, which includes itself.
  Past add_step(Position position, ThreadId thread, const Footprint& footprint);
  /// Says that the latest step has unlocked `mutex`, with no step of its own for that.
  void add_unlock(Cell& mutex);
  /// Says that the next step of `thread` comes after the latest step.
  void follow_latest(ThreadId thread) { follow(thread, latest_); }
  /// Says that it comes after all steps of `other`.
  void follow_thread(ThreadId thread, ThreadId other) { follow(thread, past_of(other)); }

  /// What the next step of `thread` needs, whatever it touches.
  [[nodiscard]] Past past_of(ThreadId thread) const {
    return thread < threads_.size() ? threads_[thread] : Past();
  }
  [[nodiscard]] Past past_of_last_write(std::uint32_t cell) const { return cells_[cell].written; }
  [[nodiscard]] Past past_of_last_barrier() const { return barrier_; }
  /// The steps on one of the cells of `footprint` that conflict with it, in order.
  [[nodiscard]] std::span<const Position> conflicts_on(std::uint32_t cell,
                                                       const Footprint& footprint) const;
  [[nodiscard]] bool knows(Dependency dependency) const { return without_ != dependency; }

  Pasts pasts;

 private:
  struct Uses {
    Past written;
    Past read;  ///< Since the last write.
    std::vector<Position> all, reads, writes;
  };

  std::uint32_t number_of(Cell* cell);
  void follow(ThreadId thread, Past past);

  std::optional<Dependency> without_;
  std::vector<Uses> cells_;
  std::vector<Past> threads_;
  Past latest_;
  Past barrier_;
};

}  // namespace lockstep::detail::kernel
