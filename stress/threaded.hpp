// The native platform, with a seeded pause before each operation.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "lockstep/detail/native_platform.hpp"
#include "stress/round.hpp"

namespace lockstep::stress {

struct Threaded {
  using Native = detail::NativePlatform;
  using Instant = detail::Instant;
  using Where = detail::Where;

  template <class Action>
  static void may_block(Action action) {
    Round::current().pause();
    action();
    Round::current().resume();
  }
  static void step() {
    may_block([] {});
  }

  template <class T>
  class Atomic {
   public:
    Atomic(T value) : native_(value) {}
    T load() const { return next().load(); }
    void store(T value) { next().store(value); }
    T exchange(T value) { return next().exchange(value); }
    T fetch_add(T amount) { return next().fetch_add(amount); }
    T fetch_sub(T amount) { return next().fetch_sub(amount); }
    bool compare_exchange_strong(T& expected, T desired) {
      return next().compare_exchange_strong(expected, desired);
    }

   private:
    Native::Atomic<T>& next() const {
      step();
      return native_;
    }
    mutable Native::Atomic<T> native_;
  };

  struct Mutex : Native::Mutex {
    void lock(Where where) {
      if (Round::me.quiet) {
        Round::current().lock_quietly(native);
      } else {
        may_block([&] { Native::Mutex::lock(where); });
      }
    }
  };

  class Condition {
   public:
    bool wait_until(Mutex& mutex, Instant deadline, Where where) {
      bool in_time = true;
      may_block([&] {
        if (deadline == detail::never) {
          rest(mutex, where);
        } else {
          // However long the timeout, it fires soon enough to race with something.
          const auto soon = Native::now() + std::chrono::microseconds(Round::me.random.below(300));
          in_time = native_.wait_until(mutex, soon, where);
        }
      });
      auto& clock = Round::current().clock;
      for (auto now = clock.load(relaxed); !in_time && now < deadline.count();) {
        clock.compare_exchange_weak(now, deadline.count(), relaxed);
      }
      return in_time;
    }

    void notify_all() {
      step();
      // The notifier counts the waiters as moving, so that the round never seems at rest in
      // between. It counts plenty at first, because a waiter may wake and rest again before it
      // knows how many.
      constexpr int plenty = 1000;
      Round::current().moving.add(plenty);
      std::uint64_t seen = state_.load(relaxed);
      while (!state_.compare_exchange_weak(seen, (seen / notified + 1) * notified, relaxed)) {
      }
      Round::current().moving.add(static_cast<int>(seen % notified) - plenty);
      native_.notify_all();
    }

   private:
    static constexpr std::uint64_t notified = std::uint64_t{1} << 32U;

    void rest(Mutex& mutex, Where where) {
      const std::uint64_t notices = state_.fetch_add(1, relaxed) / notified;
      Round::current().moving.add(-1);
      // Timed, because a notice that counted us may have come just before the native wait.
      while (state_.load(relaxed) / notified == notices) {
        native_.wait_until(mutex, Native::now() + std::chrono::milliseconds(2), where);
      }
    }

    Native::Condition native_;
    std::atomic<std::uint64_t> state_{0};  ///< Notices so far, above the waiters since the last.
  };

  struct Thread {
    void join() {
      may_block([this] { native.join(); });
    }
    Native::Thread native;
  };

  static Thread start_client(const std::string& name, Task body) {
    Round& round = Round::current();
    return {
        Native::start_thread(name, [&round, id = round.admit(), body = std::move(body)]() mutable {
          round.enter(id);
          body();
          body.reset();
          round.exit();
        })};
  }

  static Thread start_thread(const std::string& name, Task body) {
    step();
    if (start_fails())
      throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
    return start_client(name, std::move(body));
  }

  static const void*& thread_slot() { return Native::thread_slot(); }
  static Instant now() { return Instant(Round::current().clock.load(relaxed)); }

  template <class Ready>
  static bool spin_until(Ready ready) {
    return Native::spin_until(ready);
  }

  static void request_stop(const std::stop_source& source) {
    step();
    Native::request_stop(source);
  }
  static bool stop_requested(const std::stop_token& token) { return token.stop_requested(); }

  static void observe(const detail::Event& event) {
    check::Monitor* monitor = Round::current().monitor;
    if (monitor != nullptr && !Round::me.quiet) monitor->on_event(self(), event);
  }

  static constexpr std::size_t chunk_size = 2;

  // What a stage adds to a platform.
  template <class Action>
  static void quietly(Action action) {
    const bool was_quiet = std::exchange(Round::me.quiet, true);
    action();
    Round::me.quiet = was_quiet;
  }
  static check::ThreadId self() { return Round::me.id; }
  static void await_rest() { Round::current().await_rest(); }
  static void fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }
  static bool start_fails() { return Round::current().start_fails(); }
  static bool starts_failed() { return Round::current().failed_starts > 0; }
  static std::size_t pick(std::size_t options) { return Round::me.random.below(options); }
  static void fail(const model::Breach& breach) { stress::fail(breach); }
  static bool failed() { return false; }
  static bool tracing() { return false; }
  static void note(std::string_view /*text*/) {}
};

}  // namespace lockstep::stress
