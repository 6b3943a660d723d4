#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "random.hpp"

namespace lockstep::detail::kernel {

/// A set in one array. A search in it reads one place in memory, and one in `std::unordered_set`
/// reads three, each through a pointer from the last.
class NumberSet {
 public:
  [[nodiscard]] bool contains(std::uint64_t number) const {
    return number == 0 ? has_zero_ : slots_[slot_for(number)] == number;
  }

  /// False if it was there already.
  bool insert(std::uint64_t number) {
    if (contains(number)) return false;
    if (2 * ++size_ > slots_.size()) grow();
    if (number == 0) has_zero_ = true;
    slots_[slot_for(number)] = number;
    return true;
  }

  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  /// The slot that has the number, or else an empty one.
  [[nodiscard]] std::size_t slot_for(std::uint64_t number) const {
    const std::size_t last = slots_.size() - 1;
    std::size_t slot = (spread(number) >> 32U) & last;
    while (slots_[slot] != number && slots_[slot] != 0) slot = (slot + 1) & last;
    return slot;
  }

  void grow() {
    for (const std::uint64_t number : std::exchange(slots_, Slots(2 * slots_.size())))
      slots_[slot_for(number)] = number;
  }

  using Slots = std::vector<std::uint64_t>;
  Slots slots_ = Slots(16);  ///< A power of two of them. An empty one holds 0.
  std::size_t size_ = 0;
  bool has_zero_ = false;
};

}  // namespace lockstep::detail::kernel
