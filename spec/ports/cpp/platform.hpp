// Our pool's platform, for the kit. Until the kit says `schedule`, it is the native one, which
// reports the point `wait`. From then on each operation asks the kit first.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "lockstep/detail/platform/native_platform.hpp"
#include "spec/ports/cpp/lines.hpp"

namespace lockstep::port {

using detail::Instant, detail::never, detail::Where;

/// Something that the kit knows by a number.
class Object {
 public:
  [[nodiscard]] std::string id() const { return std::to_string(id_); }
  void ask_to(const char* operation, Where where) const {
    if (is_scheduled) ask(operation + (' ' + id()), where);
  }

 private:
  static inline std::atomic<std::uint64_t> made{0};
  const std::uint64_t id_ = made++;
};

struct Platform : detail::NativePlatform {
  template <class T>
  class Atomic : Object {
   public:
    Atomic(T value = T()) : value_(value) {}

    [[nodiscard]] T load(Where where = Where::current()) const {
      return ask_to("load", where), saw(value_.load());
    }
    void store(T value, Where where = Where::current()) {
      ask_to("store", where), value_ = saw(value);
    }
    void store(T value, std::memory_order /*order*/, Where where = Where::current()) {
      store(value, where);
    }
    T exchange(T value, Where where = Where::current()) {
      return ask_to("update", where), saw(value_.exchange(value));
    }
    T fetch_add(T amount, Where where = Where::current()) {
      return ask_to("update", where), saw(value_.fetch_add(amount));
    }
    T fetch_sub(T amount, Where where = Where::current()) {
      return ask_to("update", where), saw(value_.fetch_sub(amount));
    }
    bool compare_exchange_strong(T& expected, T desired, Where where = Where::current()) {
      ask_to("update", where);
      const bool won = value_.compare_exchange_strong(expected, desired);
      return saw(expected), won;
    }

   private:
    static T saw(T value) {
      if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        if (is_traced) tell("saw", std::to_string(static_cast<std::int64_t>(value)));
      }
      return value;
    }

    std::atomic<T> value_;
  };

  struct Mutex : NativePlatform::Mutex, Object {
    void lock(Where where) { is_scheduled ? ask_to("lock", where) : native.lock(); }
    void unlock() { is_scheduled ? tell("unlock", id()) : native.unlock(); }
  };
  using ShortMutex = Mutex;

  enum class Sleep : std::uint8_t { none, next, reported };
  static inline thread_local Sleep sleep = Sleep::none;

  static void observe(const detail::Event& event) {
    if (event.kind != detail::EventKind::wait) sleep = Sleep::none;
    if (event.kind == detail::EventKind::wait && sleep == Sleep::none) sleep = Sleep::next;
  }

  struct Condition : NativePlatform::Condition, Object {
    bool wait_until(Mutex& mutex, Instant deadline, Where where) {
      if (is_scheduled) {
        const std::string limit =
            deadline == never ? "forever"
                              : std::to_string(std::max(deadline - now(), Instant()).count());
        return ask("wait " + id() + ' ' + mutex.id() + ' ' + limit, where) != "timeout";
      }
      if (sleep != Sleep::next)
        return NativePlatform::Condition::wait_until(mutex, deadline, where);
      // To the pool this is a wait that timed out, or that ended for no reason.
      sleep = Sleep::reported;
      mutex.unlock();
      const bool expired = at(deadline == never ? "wait untimed" : "wait timed") == "expire";
      mutex.lock(where);
      return !expired || deadline == never;
    }
    void notify_all(Where where = Where::current()) {
      ask_to("notify_all", where);
      NativePlatform::Condition::notify_all();
    }
    /// Only mutants call it.
    void notify_one() { is_scheduled ? ask_to("notify_one", {}) : notify_all(); }
  };

  struct Thread {
    NativePlatform::Thread native{};
    std::string name{};  ///< If it is scheduled.

    void join(Where where = Where::current()) {
      name.empty() ? native.join() : void(ask("join " + std::exchange(name, ""), where));
    }
  };

  static Thread start_thread(const std::string& name, Task body, Task last,
                             const ThreadSettings& settings, Where where = Where::current()) {
    std::string known_as = new_worker();
    if (!is_scheduled) {
      auto named = [known_as, body = std::move(body)]() mutable {
        me = known_as, Task(std::move(body))(), end_worker();
      };
      return {NativePlatform::start_thread(name, std::move(named), std::move(last), settings)};
    }
    if (ask("spawn " + known_as, where) == "fail")
      throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
    std::thread([known_as, body = std::move(body), last = std::move(last)]() mutable {
      me = known_as;
      await_first_turn();
      Task(std::move(body))();
      Task(std::move(last))();
      end_worker();
    }).detach();
    return {.name = std::move(known_as)};
  }

  static Instant now(Where where = Where::current()) {
    return is_scheduled && !me.empty() ? Instant(std::stoll(ask("now", where)))
                                       : NativePlatform::now();
  }

  static bool spin_until(auto ready, auto... deadline) {
    return is_scheduled ? ready() : NativePlatform::spin_until(ready, deadline...);
  }
  static bool nap_for_more(auto count) {
    return !is_scheduled && NativePlatform::nap_for_more(count);
  }

  /// Stands for every stop token, whose insides the kit cannot see.
  static inline const Object stop_tokens;
  static void request_stop(std::stop_source& source, Where where = Where::current()) {
    stop_tokens.ask_to("store", where);
    source.request_stop();
  }
  static bool stop_requested(const std::stop_token& token, Where where = Where::current()) {
    return stop_tokens.ask_to("load", where), token.stop_requested();
  }

  static constexpr std::size_t block_size = 2;
  static constexpr std::size_t spare_blocks = 1;
};

}  // namespace lockstep::port
