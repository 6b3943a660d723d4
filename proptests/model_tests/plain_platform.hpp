#pragma once

#include <condition_variable>
#include <lockstep/detail/platform/native_platform.hpp>
#include <mutex>

namespace lockstep {

/// With ordinary locks and no spinning, which only add rounds of waiting, and with blocks so small
/// that a few calls cross them. explore/blocks.cpp searches the locks that ship. No wait times out.
struct PlainPlatform : detail::NativePlatform {
  struct Mutex {
    void lock(detail::Where /*where*/) { native.lock(); }
    void unlock() { native.unlock(); }
    std::mutex native;
  };
  using ShortMutex = Mutex;
  struct Condition {
    bool wait_until(Mutex& mutex, detail::Instant /*deadline*/, detail::Where /*where*/) {
      std::unique_lock lock(mutex.native, std::adopt_lock);
      native.wait(lock);
      return lock.release(), true;
    }
    void notify_all() { native.notify_all(); }
    std::condition_variable native;
  };
  static bool spin_until(auto /*ready*/, detail::Instant /*deadline*/ = {}) { return false; }
  static bool nap_for_more(auto /*count*/) { return false; }
  static constexpr std::size_t block_size = 2;
  static constexpr std::size_t spare_blocks = 1;
};

}  // namespace lockstep
