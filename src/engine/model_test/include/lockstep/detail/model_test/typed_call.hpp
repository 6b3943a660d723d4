#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <exception>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lockstep/detail/model_test/subject.hpp"

namespace lockstep::detail::model_test {

template <class R, class F, class Object, class... Parameters>
std::tuple<std::decay_t<Parameters>...> parameters_of(R (F::*)(Object, Parameters...) const);

template <class F, class Tested>
auto* arguments_of() {
  if constexpr (requires { &F::operator(); }) {
    return static_cast<decltype(parameters_of(&F::operator()))*>(nullptr);
  } else if constexpr (requires { &F::template operator()<Tested&>; }) {
    return static_cast<decltype(parameters_of(&F::template operator()<Tested&>))*>(nullptr);
  } else {
    static_assert(sizeof(F) == 0,
                  "an operation is a lambda that takes `auto& object`, and then arguments whose "
                  "types are written out, so that they can be generated");
    return static_cast<std::tuple<>*>(nullptr);
  }
}

/// A tuple of what an operation takes after the object.
template <class F, class Tested>
using ArgumentsOf = std::remove_pointer_t<decltype(arguments_of<F, Tested>())>;

template <class T>
T& value_of(Held& held) {
  return static_cast<Holder<T>&>(held).value;
}
template <class T>
const T& value_of(const Held& held) {
  return static_cast<const Holder<T>&>(held).value;
}

template <class Tested, class Model, class F, class... Arguments>
class TypedCall final : public Call {
  template <class Object>
  using ResultOn = std::decay_t<std::invoke_result_t<const F&, Object&, Arguments...>>;

 public:
  TypedCall(const F& function, std::tuple<Arguments...> arguments)
      : function_(function), arguments_(std::move(arguments)) {}

  static std::unique_ptr<Call> make(const F& function,
                                    const rc::Gen<std::tuple<Arguments...>>& generator,
                                    const ArgumentsKey& key) {
    auto arguments = generator(rc::Random(key.seed), static_cast<int>(key.size));
    for (const std::uint32_t index : key.shrinks) {
      auto smaller = rc::seq::at(arguments.shrinks(), index);
      if (!smaller) return nullptr;
      arguments = std::move(*smaller);
    }
    return std::make_unique<TypedCall>(function, arguments.value());
  }

  static std::unique_ptr<Call> make(const F& function, const std::any& written) {
    const auto* arguments = std::any_cast<std::tuple<Arguments...>>(&written);
    return arguments != nullptr ? std::make_unique<TypedCall>(function, *arguments) : nullptr;
  }

  [[nodiscard]] std::string arguments_text() const override {
    return testing::PrintToString(arguments_);
  }
  Result on_tested(Held& tested) const override { return on(value_of<Tested>(tested)); }
  Result on_model(Held& model) const override { return on(value_of<Model>(model)); }

  [[nodiscard]] bool are_equal(const Held& of_tested, const Held& of_model) const override {
    static_assert(
        std::is_void_v<ResultOn<Tested>> == std::is_void_v<ResultOn<Model>>,
        "an operation must return a value for both the class and its model, or for neither");
    if constexpr (std::is_void_v<ResultOn<Tested>>) {
      return true;
    } else {
      return value_of<ResultOn<Tested>>(of_tested) == value_of<ResultOn<Model>>(of_model);
    }
  }

 private:
  template <class Object>
  Result on(Object& object) const try {
    // Each call has copies of its own, which it may move from.
    std::tuple<Arguments...> own = arguments_;
    const auto call = [&] {
      return std::apply(
          [&](auto&... each) -> ResultOn<Object> { return function_(object, std::move(each)...); },
          own);
    };
    using Value = ResultOn<Object>;
    if constexpr (std::is_void_v<Value>) {
      call();
      return {};
    } else {
      return {std::make_unique<Holder<Value>>(call),
              [](const Held& value) { return testing::PrintToString(value_of<Value>(value)); }};
    }
  } catch (const std::exception& error) {
    return {nullptr, nullptr, &typeid(error)};
  } catch (...) {
    return {nullptr, nullptr, &typeid(void)};
  }

  const F& function_;
  const std::tuple<Arguments...> arguments_;
};

}  // namespace lockstep::detail::model_test
