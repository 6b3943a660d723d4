#pragma once

#include <concepts>
#include <functional>
#include <stop_token>
#include <tuple>
#include <utility>

namespace lockstep::detail {

/// A function and copies of its arguments, to be called once. As with `std::jthread`, it gets a
/// stop token first if it can take one.
template <class F, class... Arguments>
struct BoundCall {
  static constexpr bool takes_token = std::invocable<F, std::stop_token, Arguments...>;

  F function;
  std::tuple<Arguments...> arguments;
  std::stop_token token{};  ///< A member, because a coroutine may keep a reference to it.

  decltype(auto) operator()(const std::stop_token& stop)
    requires takes_token
  {
    return call(std::move(token = stop));
  }
  decltype(auto) operator()()
    requires(!takes_token && std::invocable<F, Arguments...>)
  {
    return call();
  }

 private:
  template <class... Token>
  decltype(auto) call(Token&&... stop) {
    const auto invoke = [&](Arguments&... each) -> decltype(auto) {
      return std::invoke(std::move(function), std::forward<Token>(stop)..., std::move(each)...);
    };
    return std::apply(invoke, arguments);
  }
};

}  // namespace lockstep::detail
