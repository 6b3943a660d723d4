// The platform that ships: the standard library.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "lockstep/detail/platform.hpp"

#ifdef __linux__
#include <pthread.h>
#endif

namespace lockstep::detail {

struct NativePlatform {
  template <class T>
  using Atomic = std::atomic<T>;

  struct Mutex {
    void lock(Where /*where*/) {
      // Locks are held for nanoseconds. Standing back lets the holder do a run of tasks with the
      // cache lines to itself, and spares it the system call that wakes a sleeper.
      for (int yields = 2; !native.try_lock(); yields *= 2) {
        if (yields > 16) {
          native.lock();
          return;
        }
        for (int i = 0; i < yields; ++i) std::this_thread::yield();
      }
    }
    void unlock() { native.unlock(); }
    std::mutex native;
  };

  class Condition {
   public:
    bool wait_until(Mutex& mutex, Instant deadline, Where /*where*/) {
      std::unique_lock lock(mutex.native, std::adopt_lock);
      bool in_time = true;
      if (deadline == never) {
        native_.wait(lock);
      } else {
        const std::chrono::time_point<std::chrono::steady_clock, Instant> until(deadline);
        in_time = native_.wait_until(lock, until) == std::cv_status::no_timeout;
      }
      lock.release();
      return in_time;
    }
    void notify_all() { native_.notify_all(); }

   private:
    std::condition_variable native_;
  };

  class Thread {
   public:
    Thread() = default;
    explicit Thread(std::thread native) : native_(std::move(native)) {}
    Thread(Thread&&) noexcept = default;
    Thread& operator=(Thread&& other) noexcept {
      native_.swap(other.native_);
      return *this;
    }
    ~Thread() {
      if (native_.joinable()) native_.detach();
    }
    void join() {
      if (native_.joinable()) native_.join();
    }

   private:
    std::thread native_;
  };

  static Thread start_thread(const std::string& name, Task body) {
    // Linux refuses a name of more than 15 bytes.
    return Thread(std::thread([name = name.substr(0, 15), body = std::move(body)]() mutable {
#ifdef __linux__
      if (!name.empty()) pthread_setname_np(pthread_self(), name.c_str());
#endif
      body();
    }));
  }

  static const void*& thread_slot() {
    static thread_local const void* slot = nullptr;
    return slot;
  }

  static Instant now() { return std::chrono::steady_clock::now().time_since_epoch(); }

  template <class Ready>
  static bool spin_until(Ready ready) {
    if (ready()) return true;
    // About what it costs to sleep and be woken, so a wasted spin at most doubles the price.
    const Instant deadline = now() + std::chrono::microseconds(20);
    do {
      std::this_thread::yield();
      if (ready()) return true;
    } while (now() < deadline);
    return false;
  }

  static void request_stop(const std::stop_source& source) { source.request_stop(); }
  static void observe(const Event& /*event*/) {}

  static constexpr std::size_t chunk_size = 256;
};

}  // namespace lockstep::detail
