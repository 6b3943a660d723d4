// Sleeps that no other thread ends. Linux keeps one within some 50 µs of its length. Other systems
// may stretch it to many milliseconds, so the library takes none there.
#pragma once

#include <chrono>
#include <ctime>

#include "lockstep/detail/platform/native_thread.hpp"

namespace lockstep::detail {

#ifdef __linux__
inline constexpr bool can_nap = true;

/// `length` is under a second. A signal may cut it short.
inline void nap(std::chrono::microseconds length) {
  const NoCancellation no_cancellation;
  timespec time{};
  time.tv_nsec = static_cast<int>(length.count() * 1000);
  nanosleep(&time, nullptr);
}
#else
inline constexpr bool can_nap = false;
inline void nap(std::chrono::microseconds /*length*/) {}
#endif

}  // namespace lockstep::detail
