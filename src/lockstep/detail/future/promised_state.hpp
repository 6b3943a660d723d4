#pragma once

#include <stop_token>
#include <type_traits>
#include <utility>

#include "lockstep/detail/future/future_state.hpp"

namespace lockstep::detail {

/// The state of a future that has no task. Any threads may race to complete it.
template <Platform P, class T>
class PromisedState final : public FutureState<P, T> {
 public:
  explicit PromisedState(std::stop_source stop = std::stop_source(std::nostopstate))
      : FutureState<P, T>(std::move(stop)) {}

  /// Gives the future what `result` returns or throws. False, with no call, if another came first.
  /// With `is_final`, a `cancel` that comes during the call loses.
  template <class Result>
  bool complete(const Result& result, Listeners& due, bool is_final = false) {
    if (!(is_final ? this->claim_result() : this->claim())) return false;
    this->error_ = attempt([&] {
      if constexpr (std::is_void_v<T>) {
        result();
        this->value_.emplace();
      } else {
        this->value_.emplace(result());
      }
    });
    this->publish(due);
    return true;
  }

  /// Ends as `source` did, which must be done.
  void complete_like(FutureState<P, T>& source, Listeners& due) {
    if (source.is_cancelled()) return drop(due);
    complete([&]() -> T { return source.take(); }, due);
  }

  void drop(Listeners& due) {
    if (this->claim()) this->publish_cancelled(due);
  }

 private:
  void release_callable() override {}
};

}  // namespace lockstep::detail
