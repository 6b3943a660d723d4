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

namespace lockstep::detail {

struct TaskAccess;

inline constexpr std::size_t task_inline_size = 48;

template <class F>
concept TakesStopToken = std::invocable<F&, std::stop_token>;

template <class F>
concept Runnable = TakesStopToken<F> || std::invocable<F&>;

template <Runnable F>
decltype(auto) call(F& callable, const std::stop_token& stop) {
  if constexpr (TakesStopToken<F>) {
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

/// Marks a callable of the library's own, such as the one that `submit` wraps round the user's. It
/// has `fail`, `has_failed`, `is_cancelled` and `stop_source`.
struct HasFuture {};

struct TaskOperations {
  void (*run)(void*, const std::stop_token&) = nullptr;
  void (*move)(void* to, void* from) = nullptr;  ///< Null if copying the bytes will do.
  void (*destroy)(void*) = nullptr;
  bool (*fail)(void*, const std::exception_ptr&) = nullptr;
  bool (*has_failed)(const void*) = nullptr;  ///< Null if it has no future.
  bool (*is_cancelled)(const void*) = nullptr;
  std::stop_source (*stop_source)(void*) = nullptr;  ///< Null if it takes no stop token.
  const TaskOperations* moved_from = nullptr;        ///< Null if a move leaves nothing to destroy.
};

template <class F>
struct TaskStorage {
  static constexpr bool in_place = sizeof(F) <= task_inline_size &&
                                   alignof(F) <= alignof(std::max_align_t) &&
                                   std::is_nothrow_move_constructible_v<F>;
  static constexpr bool has_future = std::is_base_of_v<HasFuture, F>;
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

  static void run(void* bytes, const std::stop_token& stop) { (void)call(get(bytes), stop); }

  static void move(void* to, void* from) {
    if constexpr (in_place) ::new (to) F(std::move(get(from)));
    // Our own wrapper holds nothing of the user's once moved from, so it can be destroyed at once.
    if constexpr (has_future) destroy(from);
  }

  static void destroy(void* bytes) {
    if constexpr (in_place) {
      std::destroy_at(std::addressof(get(bytes)));
    } else {
      delete std::addressof(get(bytes));
    }
  }

  static bool fail([[maybe_unused]] void* bytes, [[maybe_unused]] const std::exception_ptr& error) {
    if constexpr (has_future) return get(bytes).fail(error);
    return false;
  }

  static bool has_failed([[maybe_unused]] const void* bytes) {
    if constexpr (has_future) return get(const_cast<void*>(bytes)).has_failed();
    return false;
  }

  static bool is_cancelled([[maybe_unused]] const void* bytes) {
    if constexpr (has_future) return get(const_cast<void*>(bytes)).is_cancelled();
    return false;
  }

  static std::stop_source stop_source([[maybe_unused]] void* bytes) {
    if constexpr (has_future) return get(bytes).stop_source();
    return {};
  }

  static constexpr TaskOperations only_destroy{.destroy = destroy};
  static constexpr TaskOperations operations{
      .run = run,
      .move = plain ? nullptr : move,
      .destroy = plain && in_place ? nullptr : destroy,
      .fail = fail,
      .has_failed = has_future ? has_failed : nullptr,
      .is_cancelled = is_cancelled,
      .stop_source = TakesStopToken<F> ? stop_source : nullptr,
      .moved_from = plain || has_future ? nullptr : &only_destroy,
  };
};

}  // namespace lockstep::detail
