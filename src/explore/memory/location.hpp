// An atomic of the program's, with the stores that a load may still read.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "explore/execution/objects.hpp"
#include "explore/execution/story.hpp"
#include "explore/host/instructions.hpp"

namespace lockstep::explore {

/// The numbers that the compiler passes are those of `__ATOMIC_*`, perhaps with flags above them.
class MemoryOrder {
 public:
  MemoryOrder(int number) : number_(static_cast<std::uint8_t>(number)) {}
  [[nodiscard]] bool acquires() const {
    return number_ != __ATOMIC_RELAXED && number_ != __ATOMIC_RELEASE;
  }
  [[nodiscard]] bool releases() const {
    return number_ == __ATOMIC_RELEASE || number_ == __ATOMIC_ACQ_REL || is_seq_cst();
  }
  [[nodiscard]] bool is_seq_cst() const { return number_ == __ATOMIC_SEQ_CST; }
  [[nodiscard]] const char* name() const {
    constexpr std::array names{"relaxed", "consume", "acquire", "release", "acq_rel", "seq_cst"};
    return names[std::min<std::size_t>(number_, __ATOMIC_SEQ_CST)];
  }

 private:
  std::uint8_t number_;
};

/// An index into the `AccessLog` that no access has.
inline constexpr std::size_t not_logged = 0;

struct Store {
  Value value = 0;
  View released;
  std::vector<std::uint32_t> seen_at;  ///< By thread: when it first wrote or read this, or 0.
  Instant made_at{};
  std::size_t number = 0;  ///< In the modification order.
  std::size_t logged_as = not_logged;
  std::size_t shown_as = no_step;
  std::size_t seq_cst_step = 0;  ///< For older tokens: the first in which such an access used it.
  ThreadId writer = 0;
  std::uint32_t runs_of_prebuilt_code = 0;  ///< Before it, if stale loads are doubted.
  MemoryOrder order = __ATOMIC_RELEASE;
  bool is_update = false;  ///< Then no store may come between it and the one before.

  void note_seen(const Thread& thread) {
    if (seen_at.size() <= thread.id) seen_at.resize(thread.id + 1);
    if (seen_at[thread.id] == 0) seen_at[thread.id] = thread.view.time_of(thread.id);
  }

  [[nodiscard]] bool is_seen_by(const View& view) const {
    for (std::size_t thread = 0; thread < seen_at.size(); ++thread) {
      if (seen_at[thread] != 0 && view.sees(thread, seen_at[thread])) return true;
    }
    return false;
  }
};

/// Atomics of different sizes that share bytes are *mixed*. One of them keeps the stores of all, as
/// values of their whole aligned block of 16 bytes.
class Location : public Object {
 public:
  static constexpr std::size_t block_bytes = sizeof(Value);

  void reset() {
    Object::reset();
    begin_life();
    last_logged = not_logged;
    has_had_stale_access = has_had_sleeper = is_awake = false;
    cell.may_hold = ~std::uint32_t{0};
  }

  /// Returns the location that keeps its stores. It starts afresh if the atomic's life has ended,
  /// or if memory holds what no atomic stored, as after code that is not instrumented.
  Location& agree_with(std::uintptr_t address, std::size_t size, Value in_memory);

  /// Gives it one store, which releases nothing.
  void start_with(Value value, std::size_t size);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_mixed() const { return leader_ != nullptr; }
  Location& leader() { return is_mixed() ? *leader_ : *this; }
  /// The bit of `Store::value` at which the atomic at `address` begins.
  [[nodiscard]] unsigned first_bit_of(std::uintptr_t address) const {
    return is_mixed() ? 8 * static_cast<unsigned>(address % block_bytes) : 0;
  }

  /// 0 is the newest, in the modification order.
  Store& at(std::size_t age) { return stores_[count_ - 1 - age]; }
  [[nodiscard]] std::size_t kept() const { return count_; }
  /// The new store has this age, and follows the one that had it. The caller fills in `released`.
  Store& add(Value value, std::size_t age);
  /// Call after `add`.
  void forget_some_stores();
  /// The `kernel::Cell::may_hold` for its stores.
  std::uint32_t replaceable_values();

  std::size_t last_logged = not_logged;
  bool has_had_stale_access = false;
  bool has_had_sleeper = false;  ///< On a futex.
  bool is_awake = false;         ///< See resting_atomics.hpp.

 private:
  void begin_life() {
    count_ = size_ = 0;
    leader_ = nullptr;
  }
  void keep_only_newest();
  void find_overlaps(std::uintptr_t address, std::size_t size);
  void mix_with(Location& other, std::uintptr_t its_address);
  void agree_in_part(std::uintptr_t address, std::size_t size, Value in_memory);

  std::uint8_t size_ = 0;
  std::uint16_t known_bytes_ = 0;  ///< Of a leader's block: a bit for each that its stores have.
  std::uint32_t count_ = 0;
  Location* leader_ = nullptr;
  std::vector<Store> stores_;  ///< Oldest first. Those past `count_` are kept for their memory.
};

/// A value's bit in `kernel::Cell::may_hold`. Two may share one, which only makes more runs.
inline std::uint32_t bit_for(Value value) {
  const auto low = static_cast<std::uint64_t>(value);
  return 1U << ((low + kernel::scramble(static_cast<std::uint64_t>(value >> 5U))) % 32);
}

}  // namespace lockstep::explore
