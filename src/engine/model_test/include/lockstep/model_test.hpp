// Checks that a concurrent class behaves like a plain one that is called one call at a time.
// docs/model-tests.md is the guide.
#pragma once

#include <cstddef>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

#include "lockstep/detail/model_test/typed_call.hpp"

namespace lockstep {

template <class Tested, class Model = Tested>
class ModelTest {
 public:
  /// Each object of either class is constructed from copies of `arguments`.
  template <class... Arguments>
  explicit ModelTest(Arguments... arguments)
      : subject_{[=] { return hold([&] { return Tested(arguments...); }); },
                 [=] { return hold([&] { return Model(arguments...); }); }} {}

  /// `function` takes the object and then the call's arguments. Those come from `generators`, one
  /// for each, or else from `rc::gen::arbitrary`.
  template <class F, class... Generated>
  ModelTest& operation(std::string name, F function, rc::Gen<Generated>... generators) {
    using Arguments = detail::model_test::ArgumentsOf<F, Tested>;
    static_assert(
        sizeof...(Generated) == 0 || std::is_same_v<std::tuple<Generated...>, Arguments>,
        "give one generator for each argument of the operation, of the same type, or none");
    [&]<class... Each>(std::tuple<Each...>* /*only_its_type*/) {
      auto make_call = [=](const detail::model_test::ArgumentsKey& key) {
        using Call = detail::model_test::TypedCall<Tested, Model, F, Each...>;
        if constexpr (sizeof...(Generated) == 0) {
          return Call::make(function, rc::gen::tuple(rc::gen::arbitrary<Each>()...), key);
        } else {
          return Call::make(function, rc::gen::tuple(generators...), key);
        }
      };
      subject_.operations.push_back({std::move(name), std::move(make_call)});
    }(static_cast<Arguments*>(nullptr));
    return *this;
  }

  /// While threads run at once, only this one, from 1 to 3, calls the last operation.
  ModelTest& only_on_thread(std::size_t thread) {
    last().only_thread = static_cast<std::uint32_t>(within(thread, 3, "only_on_thread"));
    return *this;
  }

  /// The last operation may block for as long as `condition(model)` holds.
  template <class Condition>
  ModelTest& blocks_while(Condition condition) {
    last().blocks = [=](detail::model_test::Held& model) -> bool {
      return condition(detail::model_test::value_of<Model>(model));
    };
    return *this;
  }

  ModelTest& most_threads(std::size_t count) {
    subject_.threads = within(count, 3, "most_threads");
    return *this;
  }
  /// The orders to try grow steeply with it, so it is at most 4.
  ModelTest& most_calls_on_a_thread(std::size_t count) {
    subject_.calls = within(count, 4, "most_calls_on_a_thread");
    return *this;
  }
  ModelTest& scenarios(std::size_t count) {
    subject_.scenarios = within(count, 1'000'000'000, "scenarios");
    return *this;
  }

  /// Fails the current test, with a shrunk report, unless every run has an order that explains it.
  void check(std::source_location where = std::source_location::current()) const {
    detail::model_test::check(subject_, where.file_name(), static_cast<int>(where.line()));
  }

 private:
  template <class Make>
  static std::unique_ptr<detail::model_test::Held> hold(const Make& make) {
    return std::make_unique<detail::model_test::Holder<decltype(make())>>(make);
  }

  static std::size_t within(std::size_t count, std::size_t most, const char* function) {
    if (count >= 1 && count <= most) return count;
    throw std::invalid_argument(function + (" takes a number from 1 to " + std::to_string(most)));
  }

  detail::model_test::Operation& last() {
    if (!subject_.operations.empty()) return subject_.operations.back();
    throw std::logic_error("only_on_thread and blocks_while apply to the operation before them");
  }

  detail::model_test::Subject subject_;
};

}  // namespace lockstep
