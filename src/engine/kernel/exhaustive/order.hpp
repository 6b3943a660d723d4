// Which steps of a run depend on which.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "branching.hpp"
#include "clocks.hpp"

namespace lockstep::detail::kernel {

class Order {
 public:
  Order() = default;
  explicit Order(std::optional<Dependency> without) : without_(without) {}

  /// Of the step that `thread` would take now if it moved for the reason `wake`.
  Footprint footprint_of(const Context& thread, Wake wake);

  // As in `Clocks`.
  Past add_step(Position position, ThreadId thread, const Footprint& footprint);
  void add_unlock(Cell& mutex);
  void follow_latest(ThreadId thread);
  void follow_thread(ThreadId thread, ThreadId other);

  /// The steps on `cell` that may conflict with `footprint`, in order.
  [[nodiscard]] std::span<const Position> conflicts_on(std::uint32_t cell,
                                                       const Footprint& footprint) const;
  [[nodiscard]] bool knows(Dependency dependency) const { return without_ != dependency; }

  Clocks clocks;
  FixedOrder fixed;

 private:
  struct Uses {
    std::vector<Position> all, reads, writes;
  };

  std::uint32_t number_of(Cell* cell);

  std::optional<Dependency> without_;
  std::vector<Uses> cells_;
};

}  // namespace lockstep::detail::kernel
