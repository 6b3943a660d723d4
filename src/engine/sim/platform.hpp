// The simulated platform: each operation asks the scheduler for its turn.
#pragma once

#include <atomic>
#include <cstring>
#include <optional>
#include <stop_token>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>

#include "lockstep/detail/platform/platform.hpp"
#include "pool_events.hpp"

namespace lockstep::sim::detail {

using kernel::AllocationsMayFail, kernel::Cell, kernel::Op, kernel::Scheduler, kernel::ThreadId;
using lockstep::detail::Instant, lockstep::detail::never;

[[gnu::cold, gnu::noinline]] inline void log_while_tracing(const char* text, Where where,
                                                           bool major) {
  const AllocationsMayFail ours(false);
  Scheduler::current().log(text, where, major);
}

inline void log(const char* text, Where where, bool major) {
  if (Scheduler::current().tracing()) log_while_tracing(text, where, major);
}

/// `Major` is true for the user's own atomics, whose operations appear in the short table.
template <class T, bool Major>
class BasicAtomic {
 public:
  BasicAtomic(T value = T()) : value_(value) {}
  BasicAtomic(BasicAtomic&&) = delete;
  ~BasicAtomic() {
    if (!Major && Scheduler::is_running()) Scheduler::current().note_destroyed(cell_);
  }

  /// Inlined, because the checker reads the pool quietly after every step.
  [[gnu::always_inline]] T load(Where where = Where::current()) const {
    if (Scheduler::current().is_quiet()) return value_;
    return perform(Op::load, "load", where, [](T now) { return now; });
  }
  void store(T value, Where where = Where::current()) {
    perform(Op::store, "store", where, [&](T) { return value; });
  }
  void store(T value, std::memory_order /*order*/, Where where = Where::current()) {
    store(value, where);
  }
  T exchange(T value, Where where = Where::current()) {
    return perform(Op::update, "exchange", where, [&](T) { return value; });
  }
  T fetch_add(T amount, Where where = Where::current()) {
    return perform(Op::update, "add", where, [&](T now) { return static_cast<T>(now + amount); });
  }
  T fetch_sub(T amount, Where where = Where::current()) {
    return perform(Op::update, "subtract", where,
                   [&](T now) { return static_cast<T>(now - amount); });
  }
  bool compare_exchange_strong(T& expected, T desired, Where where = Where::current()) {
    const T seen = perform(Op::update, "compare-swap", where,
                           [&](T now) { return now == expected ? desired : now; });
    return std::exchange(expected, seen) == seen;
  }

 private:
  template <class Change>
  [[gnu::noinline]] T perform(Op op, const char* verb, Where where, Change change) const {
    Scheduler& scheduler = Scheduler::current();
    scheduler.step(op, cell_, where);
    const T before = std::exchange(value_, change(value_));
    if (op != Op::load) {
      if (Major) note(Anchor::write);
      // NOLINTNEXTLINE(bugprone-*): any T
      if (std::memcmp(&before, &value_, sizeof(T)) != 0) scheduler.note_change(cell_);
    }
    if (scheduler.tracing()) log_operation(op, verb, before, where);
    return before;
  }

  [[gnu::cold, gnu::noinline]] void log_operation(Op op, const char* verb,
                                                  [[maybe_unused]] T before, Where where) const {
    const AllocationsMayFail ours(false);
    std::string text = verb;
    // Only numbers are shown: an address would differ from run to run.
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      if (op == Op::update) text += ' ' + std::to_string(static_cast<std::int64_t>(before)) + " ->";
      text += ' ' + std::to_string(static_cast<std::int64_t>(value_));
    }
    Scheduler::current().log(std::move(text), where, Major);
  }

  mutable T value_;
  mutable Cell cell_;
};

struct Platform {
  template <class T>
  using Atomic = BasicAtomic<T, false>;

  struct Mutex {
    void lock(Where where) {
      Scheduler::current().lock(cell, where);
      log("lock", where, false);
    }
    void unlock() { Scheduler::current().unlock(cell); }
    Cell cell;
  };

  using ShortMutex = Mutex;

  class Condition {
   public:
    bool wait_until(Mutex& mutex, Instant deadline, Where where) {
      log("wait", where, false);
      Scheduler& scheduler = Scheduler::current();
      bool in_time = false;
      try {
        in_time = scheduler.wait(cell_, &mutex.cell, deadline, where);
      } catch (...) {
        mutex.lock(where);
        throw;
      }
      if (in_time) log("wake", where, false);
      mutex.lock(where);
      return in_time;
    }
    void notify_all(Where where = Where::current()) {
      Scheduler::current().notify(cell_, true, where);
      log("notify", where, false);
    }
    /// Only mutants call it.
    void notify_one() { Scheduler::current().notify(cell_, false, {}); }

   private:
    Cell cell_;
  };

  class Thread {
   public:
    Thread() = default;
    explicit Thread(ThreadId id) : id_(id) {}
    Thread(Thread&& other) noexcept : id_(std::exchange(other.id_, std::nullopt)) {}
    Thread& operator=(Thread&& other) noexcept {
      id_ = std::exchange(other.id_, std::nullopt);
      return *this;
    }
    ~Thread() = default;

    [[nodiscard]] bool joinable() const { return id_.has_value(); }
    void join(Where where = Where::current()) {
      if (const auto id = std::exchange(id_, std::nullopt)) Scheduler::current().join(*id, where);
    }

   private:
    std::optional<ThreadId> id_;
  };

  struct ForkDetector {
    void arm() {}
    [[nodiscard]] bool has_forked() const { return false; }
  };

  using ThreadSettings = std::size_t;

  static Thread start_thread(const std::string& name, Task body, Task last,
                             ThreadSettings /*stack_size*/, Where where = Where::current()) {
    const AllocationsMayFail ours(false);
    if (Scheduler::current().start_fails()) {
      log("thread start fails", where, true);
      throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
    }
    auto both = [body = std::move(body), last = std::move(last)]() mutable {
      const AllocationsMayFail in_pool(true);
      try {
        Task(std::move(body))();
      } catch (...) {
        if (std::current_exception()) throw;  // Otherwise a task has ended its thread.
      }
      last();
    };
    return Thread(Scheduler::current().start(name, kernel::make_body(std::move(both)), where));
  }

  static const void*& thread_slot() { return Scheduler::current().thread_slot(); }
  static Instant now() { return Scheduler::current().now(); }

  /// Asking once covers spinning: the strategy can delay that one look for as long as it likes.
  template <class Ready>
  static bool spin_until(Ready ready, Instant /*deadline*/ = never) {
    return ready();
  }

  /// These only delay a thread, which the strategy can do at any step.
  static bool nap_for_more(const auto& /*count*/) { return false; }

  static void request_stop(std::stop_source& source, Where where = Where::current()) {
    Scheduler::current().step(Op::store, Scheduler::current().stop_tokens(), where);
    log("request stop", where, false);
    source.request_stop();
  }

  static bool stop_requested(const std::stop_token& token, Where where = Where::current()) {
    Scheduler::current().step(Op::load, Scheduler::current().stop_tokens(), where);
    return token.stop_requested();
  }

  template <class Action>
  static void may_block(Action action) {
    action();
  }

  [[gnu::always_inline]] static void observe(const Event& event) { PoolEvents::observe(event); }

  static constexpr std::size_t block_size = 2;
  static constexpr std::size_t spare_blocks = 1;
};

}  // namespace lockstep::sim::detail
