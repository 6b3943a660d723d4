// The platform that ships: the standard library.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include "lockstep/detail/platform/gathering.hpp"
#include "lockstep/detail/platform/napping_mutex.hpp"
#include "lockstep/detail/platform/native_thread.hpp"
#include "lockstep/detail/platform/platform.hpp"
#include "lockstep/detail/platform/spin.hpp"
#include "lockstep/detail/platform/system_thread.hpp"
#include "lockstep/detail/platform/thread_settings.hpp"

namespace lockstep::detail {

// Shared libraries share it whatever their visibility, so that each sees which pool or strand a
// thread is in. Not `inline`, since GCC would then keep the library from being unloaded.
#ifdef __ELF__
[[gnu::weak, gnu::visibility("default")]] constinit thread_local const void* first_mark = nullptr;
#else
inline constinit thread_local const void* first_mark = nullptr;
#endif

struct NativePlatform {
  template <class T>
  using Atomic = std::atomic<T>;
  using ForkDetector = detail::ForkDetector;
  using ThreadSettings = detail::ThreadSettings;
  using Clock = std::chrono::steady_clock;  ///< That `now` reads.

  struct Mutex {
    void lock(Where /*where*/) { native.lock(); }
    void unlock() { native.unlock(); }
    std::mutex native;
  };

  using ShortMutex = std::conditional_t<can_nap, NappingMutex, Mutex>;

  class Condition {
   public:
    /// Waits for `longest` at a time, because a far deadline overflows a 32-bit `time_t`.
    bool wait_until(Mutex& mutex, Instant deadline, Where /*where*/,
                    Instant longest = std::chrono::hours(24)) {
      [[maybe_unused]] const NoCancellation no_cancellation;
      std::unique_lock lock(mutex.native, std::adopt_lock);
      bool in_time = true;
      if (deadline == never) {
        native_.wait(lock);
      } else {
        const Instant soon = std::min(deadline, now() + longest);
        const std::chrono::time_point<std::chrono::steady_clock, Instant> until(soon);
        in_time = native_.wait_until(lock, until) == std::cv_status::no_timeout || soon != deadline;
      }
      lock.release();
      return in_time;
    }
    void notify_all() { native_.notify_all(); }

   private:
    std::condition_variable native_;
  };

  using Thread = SystemThread;

  static Thread start_thread(const std::string& name, Task body, Task last,
                             const ThreadSettings& settings = ThreadSettings()) {
    auto run = [settings, name = short_thread_name(name), body = std::move(body),
                last = AtThreadEnd(std::move(last))]() mutable {
      AtThreadEnd at_end = std::move(last);
      at_end.attach();
      settings.apply_to_this_thread();
      name_this_thread(name);
      Task(std::move(body))();
    };
    return {std::move(run), settings.stack_size};
  }

  static const void*& thread_slot() { return first_mark; }

  static Instant now() { return Clock::now().time_since_epoch(); }

  template <class Ready>
  static bool spin_until(Ready ready) {
    static thread_local AdaptiveSpin spin;
    return ready() || spin.until(ready);
  }

  template <class Ready>
  static bool spin_until(Ready ready, Instant deadline) {
    return spin_for(std::min<Instant>(deadline - now(), std::chrono::hours(24)), ready);
  }

  template <class Count>
  static bool nap_for_more(Count count) {
    static thread_local Gathering gathering(/*enough=*/128);
    return can_nap && gathering.gather(now, [] { nap(std::chrono::microseconds(10)); }, count);
  }

  static void request_stop(std::stop_source& source) { source.request_stop(); }
  static bool stop_requested(const std::stop_token& stop) { return stop.stop_requested(); }
  template <class Action>
  static void may_block(Action action) {
    action();
  }
  static void observe(const Event& /*event*/) {}

  static constexpr std::size_t block_size = 256;
  static constexpr std::size_t spare_blocks = 16;
};

}  // namespace lockstep::detail
