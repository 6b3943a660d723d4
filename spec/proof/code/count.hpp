// A count or a size whose value is never fixed. It can only be compared, and each comparison that
// earlier ones do not decide is a choice. So one search covers every number.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "check/table/table.hpp"

namespace lockstep::proof::code {

/// Ways for two numbers to compare, as bits.
enum Order : std::uint8_t { below = 1, same = 2, above = 4, any_order = 7 };

/// What a number that is none of the table's was last found to be, against 0.
enum class Left : std::uint8_t { unread, none, some };

class Count {
 public:
  Count(std::size_t constant = 0) : constant_(constant) {}
  Count(const Count& other);
  Count& operator=(const Count& other);
  ~Count();

  /// A new reading. Nothing is known of it, and from now on nothing is known of the one before.
  static Count read(table::Value value);
  /// A number that is not one of the table's.
  static Count unknown();

  [[nodiscard]] bool is_latest(table::Value value) const;
  /// Whether it compares with `other` in one of these ways.
  [[nodiscard]] bool is(unsigned orders, const Count& other) const;

  friend bool operator<(const Count& a, const Count& b) { return a.is(below, b); }
  friend bool operator>(const Count& a, const Count& b) { return a.is_above(b); }
  friend bool operator<=(const Count& a, const Count& b) { return a.is(below | same, b); }
  friend bool operator>=(const Count& a, const Count& b) { return a.is(above | same, b); }
  friend bool operator==(const Count& a, const Count& b) { return a.is(same, b); }
  friend Count operator-(const Count& /*a*/, const Count& /*b*/) { return unknown(); }
  Count& operator--() { return *this = unknown(); }

 private:
  [[nodiscard]] bool is_above(const Count& other) const;

  std::size_t constant_ = 0;
  std::size_t reading_ = 0;  ///< An index into `Readings::all`, or 0 for a constant.
};

/// What one thread's comparisons have shown.
struct Readings {
  /// The sizes before a setter come after the table's own values.
  static constexpr auto old_core = table::Value{table::value_names.size()};
  static constexpr auto old_max = table::Value{old_core + 1};

  struct Reading {
    std::uint8_t copies = 0;
    std::uint8_t latest_of = 0;  ///< A `Value`, or 0 for none. The run state is not a `Count`.
  };
  std::array<Reading, 12> all{};
  /// How the latest count may compare with the latest of each other value. The entry for the count
  /// itself is how it may compare with 1, and that for an old size is how the new one does.
  std::array<std::uint8_t, old_max + 1> orders{};
  bool minimum_is_zero = false;
  Left left = Left::unread;  ///< Of the workers that a setter has yet to start.

  /// Forgets what has been shown about `value`.
  void forget(table::Value value);
  /// Decides one of the table's comparisons of the count.
  bool holds(const table::Comparison& comparison);
};

Readings& readings();

}  // namespace lockstep::proof::code
