// Futures that your own code completes.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <exception>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "lockstep/detail/future/promised_state.hpp"
#include "lockstep/future.hpp"

namespace lockstep {

/// Completes a future from a callback, on any thread. Copies share one future, and the first of
/// them to set a result wins. Destroying the last copy cancels a future that has none.
template <detail::Platform P, class T>
class BasicPromise {
  using State = detail::PromisedState<P, T>;

 public:
  [[nodiscard]] BasicFuture<P, T> future() const {
    return detail::HandleAccess::future<P, T>(state(), {});
  }

  /// Set when the future is cancelled.
  [[nodiscard]] std::stop_token stop_token() const { return state()->stop_source().get_token(); }

  // NOLINTBEGIN(modernize-use-nodiscard): a caller may not care who won

  /// False if the future is already done. If making the value throws, the future has that error.
  template <class Value = T>
    requires std::constructible_from<T, Value>
  bool set_value(Value&& value) const {
    return complete([&]() -> T { return T(std::forward<Value>(value)); });
  }

  bool set_value() const
    requires std::is_void_v<T>
  {
    return complete([] {});
  }

  bool set_exception(const std::exception_ptr& error) const {
    if (!error) throw std::invalid_argument("the exception is null");
    return complete([&]() -> T { std::rethrow_exception(error); });
  }

  // NOLINTEND(modernize-use-nodiscard)

 private:
  struct Owner {
    Owner() = default;
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() {
      detail::complete_and_notify([this](detail::Listeners& due) { state->drop(due); });
    }
    const std::shared_ptr<State> state = std::make_shared<State>(std::stop_source());
  };

  [[nodiscard]] const std::shared_ptr<State>& state() const {
    if (!owner_) throw std::future_error(std::future_errc::no_state);
    return owner_->state;
  }

  template <class Result>
  bool complete(const Result& result) const {  // NOLINT(modernize-use-nodiscard)
    // A copy, because a thread that gets the result may destroy this promise.
    const auto shared = state();
    bool is_first = false;
    detail::complete_and_notify([&](detail::Listeners& due) {
      is_first = shared->complete(result, due, /*is_final=*/true);
    });
    return is_first;
  }

  std::shared_ptr<Owner> owner_ = std::make_shared<Owner>();
};

}  // namespace lockstep

#endif
