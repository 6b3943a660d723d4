// A record with its value. A value is either moved out once, or shared and then only read or
// copied.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "lockstep/detail/future/copyable.hpp"
#include "lockstep/detail/future/record.hpp"

namespace lockstep::detail {

template <class T>
using OrMonostate = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <Platform P, class T>
class Result : public Record<P> {
 public:
  using Value = OrMonostate<T>;
  using Record<P>::Record;

  /// From here on the value stays in place, unless it has been moved out already.
  void share() {
    if constexpr (!std::is_void_v<T>) {
      Use seen = use_.load();
      if (seen != Use::none) return;
      if constexpr (!is_plain && is_copyable<Value>())
        copy_.store([](const Value& value) { return value; }, std::memory_order_release);
      use_.compare_exchange_strong(seen, Use::shared);
    }
  }

  /// So that `take` gives a copy if it can, and otherwise the value itself.
  void share_if_copyable() {
    if constexpr (is_copyable<Value>()) share();
  }

  // These three require `is_done`.

  Value take() {
    this->throw_if_failed();
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      Use seen = use_.load();
      if (seen == Use::none && use_.compare_exchange_strong(seen, Use::moved_out))
        return std::move(value());
      if constexpr (is_plain) {
        if (seen == Use::shared) return value();
      } else if (const auto copy = copy_.load(); seen == Use::shared && copy != nullptr) {
        return copy(value());
      }
      throw_already_retrieved();
    }
  }

  const Value& read() {
    this->throw_if_failed();
    share();
    if (use_.load() == Use::moved_out) throw_already_retrieved();
    return value();
  }

  /// Also requires a claim on this record, and ends it as `source` ended.
  void finish_like(Result& source, Due<P>& due) {
    if (source.is_cancelled()) return this->finish(due, this->cancelled);
    if (source.error()) {
      this->error_ = source.error();
    } else {
      produce([&] { return source.take(); });
    }
    this->finish(due);
  }

  // For `and_then`, whose records override them.
  virtual void merge(Due<P>& /*due*/) {}
  virtual Handle<Result> take_successor() { return {}; }

 protected:
  /// Requires `claim`. Keeps what `make` returns or throws.
  template <class Make>
  void produce(const Make& make) {
    this->error_ = attempt_unless_thread_ends([&] {
      if constexpr (std::is_void_v<T>) {
        (void)make();
        value_.emplace();
      } else {
        value_.emplace(make());
      }
    });
  }

  std::optional<Value> value_;

 private:
  enum class Use : std::uint8_t { none, moved_out, shared };
  static constexpr bool is_plain = std::is_trivially_copy_constructible_v<Value>;
  struct Unused {
    Unused(std::nullptr_t /*none*/) {}
  };

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): there is no error, so it is set
  Value& value() { return *value_; }

  [[noreturn]] static void throw_already_retrieved() {
    throw std::future_error(std::future_errc::future_already_retrieved);
  }

  Atomic<P, Use> use_{Use::none};
  /// Set by `share`, so that a program which never shares compiles no copy of its results.
  std::conditional_t<is_plain, Unused, Atomic<P, Value (*)(const Value&)>> copy_{nullptr};
};

}  // namespace lockstep::detail
