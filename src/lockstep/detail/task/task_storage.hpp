// How a Task holds its callable: in place or on the heap, behind a table of operations.
#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace lockstep {
class Task;
}  // namespace lockstep

namespace lockstep::detail {

struct TaskAccess;

inline constexpr std::size_t task_inline_size = 48;

template <class F>
concept TakesStopToken = std::invocable<F&, std::stop_token>;

template <class F>
concept Runnable = TakesStopToken<F> || std::invocable<F&>;

/// A parameter that is a reference gets `stop` itself, since a coroutine may use it after the call.
template <Runnable F>
decltype(auto) call(F& callable, const std::stop_token& stop) {
  if constexpr (TakesStopToken<F> && std::invocable<F&, const std::stop_token&>) {
    return std::invoke(callable, stop);
  } else if constexpr (TakesStopToken<F>) {
    return std::invoke(callable, std::stop_token(stop));
  } else {
    return std::invoke(callable);
  }
}

template <class F>
using ResultOf =
    std::remove_cvref_t<decltype(call(std::declval<std::decay_t<F>&>(), std::stop_token()))>;

template <class F>
bool is_null(const F& callable) {
  if constexpr (std::is_pointer_v<F>) return callable == nullptr;
  return false;
}

template <class Signature>
bool is_null(const std::function<Signature>& callable) {
  return !callable;
}

/// future.hpp gives it `keep_until_ended` and `discard` for each kind of future.
template <class Result>
struct FutureCalls {};

template <class F>
concept ReturnsFuture = requires { &FutureCalls<ResultOf<F>>::discard; };

/// The base of a callable of the library's own, which hides those of these that it has answers to.
struct OwnCallable {
  /// Says that the task will never run, because of `error` or, if that is null, because it is
  /// dropped. False if there is no future to tell.
  static bool fail(const std::exception_ptr& /*error*/) { return false; }
  /// Whether it has run, and kept an exception for whoever waits.
  static bool has_failed() { return false; }
  static bool is_cancelled() { return false; }
  static std::stop_source stop_source() { return {}; }
};

/// A callable that only holds a place in a pool's queue, for work that is kept elsewhere. A worker
/// calls its `open`, which gives the task to run, if there is still one. Hooks, counters, policies
/// and the caller of `shutdown_now` never get a stand-in.
struct StandIn : OwnCallable {
  /// For one that a policy has taken out. False if the pool is to queue this very one again.
  static bool queue_another() { return false; }
};

struct TaskOperations {
  void (*run)(void*, const std::stop_token&) = nullptr;
  void (*move)(void* to, void* from) = nullptr;  ///< Null if copying the bytes will do.
  void (*destroy)(void*) = nullptr;
  bool (*fail)(void*, const std::exception_ptr&) = nullptr;
  bool (*has_failed)(void*) = nullptr;  ///< Null for a callable of the user's.
  bool (*is_cancelled)(void*) = nullptr;
  void (*open)(void*, Task& opened) = nullptr;  ///< Null unless it is a stand-in.
  bool (*queue_another)(void*) = nullptr;
  std::stop_source (*stop_source)(void*) = nullptr;  ///< Null if it takes no stop token.
  const TaskOperations* moved_from = nullptr;        ///< Null if a move leaves nothing to destroy.
};

template <class F>
struct TaskStorage {
  static constexpr bool in_place = sizeof(F) <= task_inline_size &&
                                   alignof(F) <= alignof(std::max_align_t) &&
                                   std::is_nothrow_move_constructible_v<F>;
  static constexpr bool is_own = std::is_base_of_v<OwnCallable, F>;
  using Held = std::conditional_t<in_place, F, F*>;
  static constexpr bool plain = std::is_trivially_copyable_v<Held>;

  template <class Source>
  static void create(void* bytes, Source&& source) {
    if constexpr (in_place) {
      ::new (bytes) F(std::forward<Source>(source));
    } else {
      ::new (bytes) F*(new F(std::forward<Source>(source)));
    }
  }

  static F& get(void* bytes) {
    Held& held = *std::launder(static_cast<Held*>(bytes));
    if constexpr (in_place) {
      return held;
    } else {
      return *held;
    }
  }

  static void run(void* bytes, const std::stop_token& stop) {
    if constexpr (ReturnsFuture<F>) {
      FutureCalls<ResultOf<F>>::discard(call(get(bytes), stop));
    } else {
      (void)call(get(bytes), stop);
    }
  }

  static void move(void* to, void* from) {
    if constexpr (in_place) ::new (to) F(std::move(get(from)));
    // Our own wrapper holds nothing of the user's once moved from, so it can be destroyed at once.
    if constexpr (is_own) destroy(from);
  }

  static void destroy(void* bytes) {
    if constexpr (in_place) {
      std::destroy_at(std::addressof(get(bytes)));
    } else {
      delete std::addressof(get(bytes));
    }
  }

  static constexpr TaskOperations only_destroy{.destroy = destroy};
  static constexpr TaskOperations operations = [] {
    TaskOperations all{.run = run,
                       .move = plain ? nullptr : move,
                       .destroy = plain && in_place ? nullptr : destroy,
                       .moved_from = plain || is_own ? nullptr : &only_destroy};
    if constexpr (is_own) {
      all.fail = [](void* bytes, const std::exception_ptr& error) {
        return get(bytes).fail(error);
      };
      all.has_failed = [](void* bytes) { return get(bytes).has_failed(); };
      all.is_cancelled = [](void* bytes) { return get(bytes).is_cancelled(); };
      if (TakesStopToken<F>) all.stop_source = [](void* bytes) { return get(bytes).stop_source(); };
    } else if (TakesStopToken<F>) {
      all.stop_source = [](void* /*bytes*/) { return std::stop_source(); };
    }
    if constexpr (std::is_base_of_v<StandIn, F>) {
      all.open = [](void* bytes, Task& opened) { get(bytes).open(opened); };
      all.queue_another = [](void* bytes) { return get(bytes).queue_another(); };
    }
    return all;
  }();
};

}  // namespace lockstep::detail
