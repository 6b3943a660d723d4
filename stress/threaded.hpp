// The native platform, with a seeded pause before each operation.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "lockstep/detail/platform/native_platform.hpp"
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
    void store(T value, std::memory_order order = std::memory_order_seq_cst) {
      next().store(value, order);
    }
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

  class Condition;

  /// A thread in a wait with no deadline.
  struct Waiter {
    Condition* condition;
    std::optional<std::uint64_t> notices_at_count{};  ///< Set once its condition counts it.
  };

  template <class NativeMutex>
  struct PausingMutex : NativeMutex {
    void lock(Where where) {
      if (!is_excluded_by_recorder()) may_block([&] { NativeMutex::lock(where); });
    }
    void unlock() {
      if (!is_excluded_by_recorder()) NativeMutex::unlock();
    }
  };

  /// A quiet thread keeps the recorder, so no other runs. It may even hold the mutex itself.
  static bool is_excluded_by_recorder() {
    return Round::me.quiet && Round::current().monitor != nullptr;
  }

  using ShortMutex = PausingMutex<Native::ShortMutex>;

  struct Mutex : PausingMutex<Native::Mutex> {
    void lock(Where where) {
      PausingMutex::lock(where);
      if (!is_excluded_by_recorder()) count_last_waiter();
    }

    /// Whoever has the mutex next knows that the waiter is now really asleep.
    void count_last_waiter() {
      if (Waiter* waiter = std::exchange(last_waiter, nullptr)) waiter->condition->count(*waiter);
    }

    Waiter* last_waiter = nullptr;
  };

  /// A wait with no deadline is the native one, so a lost wake-up stays lost. To know when the
  /// round is at rest, a notifier counts as moving again the waiters that it is sure to wake.
  class Condition {
   public:
    bool wait_until(Mutex& mutex, Instant deadline, Where where) {
      bool in_time = true;
      may_block([&] {
        if (deadline == detail::never) {
          wait_for_ever(mutex, where);
        } else {
          // However long the timeout, it fires soon enough to race with something.
          const auto soon = Native::now() + std::chrono::microseconds(Round::me.random.below(300));
          in_time = native_.wait_until(mutex, soon, where);
          mutex.count_last_waiter();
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
      // A waiter may wake and sleep again before we know how many there were. Counting plenty at
      // first keeps the round from seeming at rest in between.
      constexpr int plenty = 1000;
      Round::current().moving.add(plenty);
      std::uint64_t seen = state_.load(relaxed);
      while (!state_.compare_exchange_weak(seen, (seen / notified + 1) * notified, relaxed)) {
      }
      Round::current().moving.add(static_cast<int>(seen % notified) - plenty);
      native_.notify_all();
    }

    void count(Waiter& waiter) {
      waiter.notices_at_count = state_.fetch_add(1, relaxed) / notified;
    }

   private:
    static constexpr std::uint64_t notified = std::uint64_t{1} << 32U;

    void wait_for_ever(Mutex& mutex, Where where) {
      Waiter self{this};
      mutex.last_waiter = &self;
      Round::current().moving.add(-1);
      native_.wait_until(mutex, detail::never, where);
      mutex.count_last_waiter();
      // If no notifier has counted us as moving, we woke for another reason and count ourselves.
      for (std::uint64_t seen = state_.load(relaxed); seen / notified == self.notices_at_count;) {
        if (!state_.compare_exchange_weak(seen, seen - 1, relaxed)) continue;
        Round::current().moving.add();
        return;
      }
    }

    Native::Condition native_;
    std::atomic<std::uint64_t> state_{
        0};  ///< Notices so far, above the waiters counted since the last.
  };

  struct Thread {
    void join() {
      may_block([this] { native.join(); });
    }
    Native::Thread native;
  };

  using ForkDetector = Native::ForkDetector;
  using ThreadSettings = std::size_t;

  static Thread start_client(const std::string& name, Task body, Task last = [] {}) {
    Round& round = Round::current();
    auto first = [&round, id = round.admit(), body = std::move(body)]() mutable {
      round.enter(id);
      Task(std::move(body))();
    };
    return {
        Native::start_thread(name, std::move(first), [&round, last = std::move(last)]() mutable {
          Task(std::move(last))();
          round.exit();
        })};
  }

  static Thread start_thread(const std::string& name, Task body, Task last,
                             ThreadSettings /*stack_size*/) {
    step();
    if (start_fails())
      throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
    return start_client(name, std::move(body), std::move(last));
  }

  static const void*& thread_slot() { return Native::thread_slot(); }
  static Instant now() { return Instant(Round::current().clock.load(relaxed)); }

  template <class Ready>
  static bool spin_until(Ready ready, Instant /*deadline*/ = detail::never) {
    return Native::spin_until(ready);
  }

  static bool nap_for_more(const auto& count) { return Native::nap_for_more(count); }

  static void request_stop(std::stop_source& source) {
    step();
    Native::request_stop(source);
  }
  static bool stop_requested(const std::stop_token& token) { return token.stop_requested(); }

  static void observe(const detail::Event& event) {
    check::Monitor* monitor = Round::current().monitor;
    if (monitor != nullptr && !Round::me.quiet) monitor->on_event(self(), event);
  }

  static constexpr std::size_t block_size = 2;
  static constexpr std::size_t spare_blocks = 1;

  // What a `TestPlatform` adds.
  template <class Action>
  static void quietly(Action action) {
    const bool was_quiet = std::exchange(Round::me.quiet, true);
    action();
    Round::me.quiet = was_quiet;
  }
  static check::ThreadId self() { return Round::me.id; }
  static void await_rest() { Round::current().await_rest(); }
  [[noreturn]] static void end_thread() { pthread_exit(nullptr); }
  static void fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }
  static bool start_fails() { return Round::current().start_fails(); }
  static std::size_t faults() {
    return static_cast<std::size_t>(int{Round::current().failed_starts});
  }
  static constexpr bool counts_switches = false;
  static std::size_t switches() { return 0; }
  static bool clock_is_ordered() { return false; }
  static std::size_t pick(std::size_t options) { return Round::me.random.below(options); }
  static void fail(const model::Breach& breach) { stress::fail(breach); }
  static bool failed() { return false; }
  static bool tracing() { return false; }
  static void note(std::string_view /*text*/) {}
};

}  // namespace lockstep::stress
