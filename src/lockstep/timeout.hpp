#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <chrono>
#include <cstdint>
#include <ratio>
#include <stdexcept>
#include <type_traits>

namespace lockstep {

/// Any `std::chrono` duration, without overflow: a century or more means "for ever".
/// Throws `std::invalid_argument` for NaN.
class Timeout {
 public:
  template <class Rep, class Period>
  constexpr Timeout(std::chrono::duration<Rep, Period> duration) : value_(saturate(duration)) {}

  static constexpr Timeout forever() { return std::chrono::nanoseconds::max(); }
  static constexpr Timeout zero() { return std::chrono::nanoseconds::zero(); }

  [[nodiscard]] constexpr bool is_forever() const { return *this == forever(); }
  /// Rounded up. For `forever`, the greatest that there is.
  [[nodiscard]] constexpr std::chrono::nanoseconds value() const { return value_; }

  friend constexpr bool operator==(Timeout a, Timeout b) { return a.value_ == b.value_; }
  friend constexpr bool operator<(Timeout a, Timeout b) { return a.value_ < b.value_; }

 private:
  template <class Rep, class Period>
  static constexpr std::chrono::nanoseconds saturate(std::chrono::duration<Rep, Period> duration) {
    // Compared as floating point, because converting to nanoseconds is what would overflow.
    const double seconds = std::chrono::duration<double>(duration).count();
    constexpr std::chrono::years century{100};
    constexpr double most = std::chrono::duration<double>(century).count();
    if (seconds >= most) return std::chrono::nanoseconds::max();
    if (seconds <= -most) return -century;
    const bool is_a_number = seconds < most;
    if (!is_a_number) throw std::invalid_argument("a timeout is not a number");
    using NanosPerTick = std::ratio_divide<Period, std::nano>;
    if constexpr (!std::is_integral_v<Rep>) {
      return std::chrono::ceil<std::chrono::nanoseconds>(duration);
    } else if constexpr (NanosPerTick::den == 1) {
      return std::chrono::nanoseconds(static_cast<std::intmax_t>(duration.count()) *
                                      NanosPerTick::num);
    } else {
      return round_up<NanosPerTick>(duration.count());
    }
  }

  /// `std::chrono::ceil` multiplies before it divides, which overflows for a tick such as 1/44100 s
  /// even where the result fits. This divides first, and scales the remainder by itself.
  template <class NanosPerTick, class Rep>
  static constexpr std::chrono::nanoseconds round_up(Rep ticks) {
    using Wide = std::common_type_t<Rep, std::intmax_t>;
    constexpr auto divisor = static_cast<Wide>(NanosPerTick::den);
    const auto whole = static_cast<std::intmax_t>(ticks / divisor) * NanosPerTick::num;
    const auto rest = static_cast<long double>(ticks % divisor) * NanosPerTick::num / divisor;
    return std::chrono::nanoseconds(whole) +
           std::chrono::ceil<std::chrono::nanoseconds>(
               std::chrono::duration<long double, std::nano>(rest));
  }

  std::chrono::nanoseconds value_;
};

}  // namespace lockstep

#endif
