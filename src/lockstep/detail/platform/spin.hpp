// Short waits on the processor, before a thread goes to sleep.
//
// Nothing here yields. When every processor is busy, a yield gives away a whole time slice, which
// is hundreds of times what it costs to sleep and be woken.
#pragma once

#include <algorithm>
#include <chrono>

namespace lockstep::detail {

/// Tells the processor that this is a waiting loop, so that it favours its other hardware thread.
inline void pause_processor() {
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
  __builtin_ia32_pause();
#elif defined(__GNUC__) && defined(__aarch64__)
  asm volatile("isb");
#endif
}

template <class Ready>
bool spin_for(std::chrono::nanoseconds length, const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + length;
  do {
    for (int i = 0; i < 8; ++i) pause_processor();
    if (ready()) return true;
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// Spins for as long as has lately been worth it, at one place in one thread.
///
/// A long spin pays only if the awaited thread has a processor. If it has none, the spin delays it.
/// So after each long spin that fails, more and more of the following ones are cut short.
class AdaptiveSpin {
 public:
  template <class Ready>
  bool until(const Ready& ready) {
    if (short_spins_left_ > 0) {
      --short_spins_left_;
      return spin_for(short_spin, ready);
    }
    const bool in_time = spin_for(long_spin, ready);
    penalty_ = in_time ? penalty_ / 2 : std::min((4 * penalty_) + 4, most_short_spins);
    if (!in_time) short_spins_left_ = penalty_;
    return in_time;
  }

 private:
  /// Enough for a thread that is itself spinning to answer.
  static constexpr std::chrono::nanoseconds short_spin{1000};
  /// About what it costs to sleep and be woken.
  static constexpr std::chrono::microseconds long_spin{30};
  static constexpr int most_short_spins = 256;

  int penalty_ = 0;
  int short_spins_left_ = 0;
};

}  // namespace lockstep::detail
