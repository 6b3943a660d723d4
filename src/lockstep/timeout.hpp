#pragma once

#include <chrono>

namespace lockstep {

/// Any `std::chrono` duration, without overflow: a century or more means "for ever".
class Timeout {
 public:
  template <class Rep, class Period>
  constexpr Timeout(std::chrono::duration<Rep, Period> duration) : value_(saturate(duration)) {}

  static constexpr Timeout forever() { return std::chrono::nanoseconds::max(); }
  static constexpr Timeout zero() { return std::chrono::nanoseconds::zero(); }

  [[nodiscard]] constexpr bool is_forever() const { return *this == forever(); }
  [[nodiscard]] constexpr std::chrono::nanoseconds value() const { return value_; }

  friend constexpr bool operator==(Timeout a, Timeout b) { return a.value_ == b.value_; }
  friend constexpr bool operator<(Timeout a, Timeout b) { return a.value_ < b.value_; }

 private:
  template <class Rep, class Period>
  static constexpr std::chrono::nanoseconds saturate(std::chrono::duration<Rep, Period> duration) {
    // Compared as floating point, because converting to nanoseconds is what would overflow.
    const std::chrono::duration<double> seconds = duration;
    constexpr std::chrono::years century{100};
    if (seconds >= century) return std::chrono::nanoseconds::max();
    if (seconds <= -century) return -century;
    return std::chrono::ceil<std::chrono::nanoseconds>(duration);
  }

  std::chrono::nanoseconds value_;
};

}  // namespace lockstep
