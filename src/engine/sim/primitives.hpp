// Simulated stand-ins for the standard library's, for use inside `sim::search`.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "lockstep/timeout.hpp"
#include "platform.hpp"

namespace lockstep::sim {

// NOLINTBEGIN(readability-identifier-naming): the standard's names, so that an alias swaps them in

/// Always sequentially consistent. An operator cannot know its caller, so the table shows it at
/// the line where the atomic is declared; the named functions show their own line.
template <class T>
class atomic : public detail::BasicAtomic<T, true> {
  using Base = detail::BasicAtomic<T, true>;
  using Order = std::memory_order;
  using Where = detail::Where;

 public:
  atomic(T value = T(), Where where = Where::current())
      : detail::BasicAtomic<T, true>(value), declared_(where) {}

  using Base::compare_exchange_strong, Base::exchange, Base::fetch_add, Base::fetch_sub, Base::load,
      Base::store;

  // A memory order is accepted, so that the same source compiles, and is ignored.
  T load(Order /*order*/, Where where = Where::current()) const { return load(where); }
  T exchange(T value, Order /*order*/, Where where = Where::current()) {
    return exchange(value, where);
  }
  T fetch_add(T amount, Order /*order*/, Where where = Where::current()) {
    return fetch_add(amount, where);
  }
  T fetch_sub(T amount, Order /*order*/, Where where = Where::current()) {
    return fetch_sub(amount, where);
  }
  bool compare_exchange_strong(T& expected, T desired, Order /*order*/, Order /*on_failure*/ = {},
                               Where where = Where::current()) {
    return compare_exchange_strong(expected, desired, where);
  }
  bool compare_exchange_weak(T& expected, T desired, Order /*order*/, Order /*on_failure*/ = {},
                             Where where = Where::current()) {
    return compare_exchange_strong(expected, desired, where);
  }

  bool compare_exchange_weak(T& expected, T desired, Where where = Where::current()) {
    return this->compare_exchange_strong(expected, desired, where);
  }

  operator T() const { return this->load(declared_); }
  T operator=(T value) {  // NOLINT(misc-unconventional-assign-operator): as in std::atomic
    this->store(value, declared_);
    return value;
  }
  T operator+=(T amount) { return this->fetch_add(amount, declared_) + amount; }
  T operator-=(T amount) { return this->fetch_sub(amount, declared_) - amount; }
  T operator++() { return *this += 1; }
  T operator--() { return *this -= 1; }
  T operator++(int) { return this->fetch_add(1, declared_); }
  T operator--(int) { return this->fetch_sub(1, declared_); }

 private:
  Where declared_;
};

/// Works with `std::lock_guard`, `std::unique_lock` and `std::scoped_lock`. Those hide their
/// caller, so the table names a mutex by the line where it is declared.
class mutex {
 public:
  mutex(detail::Where where = detail::Where::current()) : declared_(where) {}
  mutex(const mutex&) = delete;
  mutex& operator=(const mutex&) = delete;
  ~mutex() = default;

  void lock() {
    detail::Scheduler::current().lock(cell_, declared_);
    detail::note(detail::Anchor::lock);
    detail::log("lock", declared_, true);
  }
  bool try_lock() {
    const bool locked = detail::Scheduler::current().try_lock(cell_, declared_);
    detail::log(locked ? "try_lock: taken" : "try_lock: busy", declared_, true);
    return locked;
  }
  void unlock() {
    // A step of its own, so that another thread's `try_lock` can find the mutex held.
    detail::Scheduler::current().step(detail::Op::update, cell_, declared_);
    detail::Scheduler::current().unlock(cell_);
    detail::note(detail::Anchor::unlock);
    detail::log("unlock", declared_, true);
  }

 private:
  friend class condition_variable;
  detail::Cell cell_;
  detail::Where declared_;
};

/// The strategy picks which waiter `notify_one` wakes, and may wake one for no reason.
class condition_variable {
  using Lock = std::unique_lock<mutex>;
  using Where = detail::Where;

 public:
  void notify_one(Where where = Where::current()) { notify(false, where); }
  void notify_all(Where where = Where::current()) { notify(true, where); }

  void wait(Lock& lock, Where where = Where::current()) { wait_until(lock, detail::never, where); }

  template <std::predicate Ready>
  void wait(Lock& lock, Ready ready, Where where = Where::current()) {
    while (!ready()) wait(lock, where);
  }

  std::cv_status wait_for(Lock& lock, Timeout patience, Where where = Where::current()) {
    return wait_until(lock, deadline(patience), where) ? std::cv_status::no_timeout
                                                       : std::cv_status::timeout;
  }

  template <std::predicate Ready>
  bool wait_for(Lock& lock, Timeout patience, Ready ready, Where where = Where::current()) {
    for (const detail::Instant until = deadline(patience); !ready();) {
      if (!wait_until(lock, until, where)) return ready();
    }
    return true;
  }

 private:
  static detail::Instant deadline(Timeout patience) {
    return lockstep::detail::deadline_after<detail::Platform>(patience);
  }

  void notify(bool all, Where where) {
    detail::Scheduler::current().notify(cell_, all, where);
    detail::note(detail::Anchor::notify);
    detail::log(all ? "notify all" : "notify one", where, true);
  }

  bool wait_until(Lock& lock, detail::Instant until, Where where) {
    detail::log("wait", where, true);
    const bool in_time =
        detail::Scheduler::current().wait(cell_, &lock.mutex()->cell_, until, where);
    if (in_time) detail::log("wake", where, true);
    lock.mutex()->lock();
    return in_time;
  }

  detail::Cell cell_;
};

/// Joins when it is destroyed, like `std::jthread`.
class thread {
 public:
  thread() = default;

  template <class F, class... Args>
    requires std::invocable<F, Args...>
  explicit thread(F function, Args... args)
      : thread_(detail::Scheduler::current().start(
            "",
            detail::kernel::make_body(std::bind_front(
                [](F& f, Args&... a) { std::invoke(std::move(f), std::move(a)...); },
                std::move(function), std::move(args)...)),
            {})) {}

  thread(thread&&) noexcept = default;
  thread& operator=(thread&& other) noexcept {
    join();
    thread_ = std::move(other.thread_);
    return *this;
  }
  ~thread() { join(); }

  [[nodiscard]] bool joinable() const { return thread_.joinable(); }
  void join(detail::Where where = detail::Where::current()) { thread_.join(where); }
  void detach() { thread_ = {}; }

 private:
  detail::Platform::Thread thread_;
};

// NOLINTEND(readability-identifier-naming)

/// The virtual clock. It starts at zero and jumps forward when a timeout fires.
inline std::chrono::nanoseconds now() { return detail::Platform::now(); }

/// `token.stop_requested()`, as a step: a loop that polls a token must use this.
inline bool stop_requested(const std::stop_token& token,
                           detail::Where where = detail::Where::current()) {
  return detail::Platform::stop_requested(token, where);
}

namespace this_thread {

/// Takes no real time. With `Clock::any`, it promises nothing about what other threads get done.
inline void sleep_for(Timeout duration, detail::Where where = detail::Where::current()) {
  detail::log("sleep", where, true);
  const detail::Instant until = lockstep::detail::deadline_after<detail::Platform>(duration);
  for (detail::Cell alarm; detail::Scheduler::current().wait(alarm, nullptr, until, where);) {
  }
}

/// Lets another thread move, if any can.
inline void yield(detail::Where where = detail::Where::current()) {
  detail::Cell nothing;
  detail::Scheduler::current().step(detail::Op::yield, nothing, where);
}

}  // namespace this_thread
}  // namespace lockstep::sim
