// Checks that a concurrent class behaves like a plain one that is called one call at a time.
// docs/model-tests.md is the guide.
#pragma once

#include <algorithm>
#include <any>
#include <cstddef>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "lockstep/detail/model_test/typed_call.hpp"

namespace lockstep {

/// A call in a scenario that is written by hand, such as `{"push", 1}`.
struct WrittenCall {
  /// The arguments have the very types that the operation takes. A string literal is a
  /// `std::string`.
  template <class... Arguments>
  WrittenCall(const char* its_operation, Arguments... its_arguments)
      : operation(its_operation),
        arguments(std::tuple<std::conditional_t<std::is_same_v<Arguments, const char*>, std::string,
                                                Arguments>...>(std::move(its_arguments)...)) {}

  std::string operation;
  std::any arguments;
};

/// The test's own thread makes the calls `before` and `after`. The others run at once.
struct WrittenScenario {
  std::vector<WrittenCall> before{}, thread_1{}, thread_2{}, thread_3{}, after{};
};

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
      using Call = detail::model_test::TypedCall<Tested, Model, F, Each...>;
      auto make_call = [=](const detail::model_test::ArgumentsKey& key) {
        if constexpr (sizeof...(Generated) == 0) {
          return Call::make(function, rc::gen::tuple(rc::gen::arbitrary<Each>()...), key);
        } else {
          return Call::make(function, rc::gen::tuple(generators...), key);
        }
      };
      subject_.operations.push_back(
          {std::move(name), std::move(make_call),
           [=](const std::any& written) { return Call::make(function, written); }});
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

  /// `condition(tested)` must hold whenever no call is under way: before the threads start, once
  /// they have ended, and after the last call.
  template <class Condition>
  ModelTest& invariant(std::string name, Condition condition) {
    subject_.invariants.push_back({std::move(name), [=](detail::model_test::Held& tested) -> bool {
                                     return condition(detail::model_test::value_of<Tested>(tested));
                                   }});
    return *this;
  }

  /// Runs this one too, before those that are generated. Throws `std::invalid_argument` if a call
  /// does not fit an operation that has been added.
  ModelTest& scenario(const WrittenScenario& given) {
    std::vector<detail::model_test::Subject::WrittenCall> calls;
    for (std::size_t part = 0; const auto* each : {&given.before, &given.thread_1, &given.thread_2,
                                                   &given.thread_3, &given.after}) {
      for (const WrittenCall& call : *each) calls.push_back(add_arguments(call, part));
      ++part;
    }
    subject_.written.push_back(std::move(calls));
    return *this;
  }

  /// For a class that can take only so many calls. With 4 or fewer, no scenario has a long
  /// beginning.
  ModelTest& most_calls_before_threads(std::size_t count) {
    subject_.calls_before = within(count, 1000, "most_calls_before_threads", 0);
    return *this;
  }
  /// An exhaustive search also has each scenario of so many calls, with two values for the
  /// arguments of each operation.
  ModelTest& every_scenario_up_to(std::size_t calls) {
    subject_.calls_in_every_scenario = within(calls, 6, "every_scenario_up_to", 0);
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
  /// How many are generated.
  ModelTest& scenarios(std::size_t count) {
    subject_.scenarios = within(count, 1'000'000'000, "scenarios", 0);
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

  static std::size_t within(std::size_t count, std::size_t most, const char* function,
                            std::size_t least = 1) {
    if (count >= least && count <= most) return count;
    throw std::invalid_argument(function + (" takes a number from " + std::to_string(least) +
                                            " to " + std::to_string(most)));
  }

  detail::model_test::Subject::WrittenCall add_arguments(const WrittenCall& call,
                                                         std::size_t part) {
    auto& operations = subject_.operations;
    const auto found =
        std::ranges::find(operations, call.operation, &detail::model_test::Operation::name);
    const char* fault = found == operations.end() ? "is no operation that has been added"
                        : !found->make_written_call(call.arguments)
                            ? "has other types of arguments than its operation"
                        : !found->may_run_in(part)
                            ? "is not on the thread that only_on_thread gives"
                            : nullptr;
    if (fault != nullptr)
      throw std::invalid_argument("the written call of " + call.operation + ' ' + fault);
    found->written_arguments.push_back(call.arguments);
    return {part, static_cast<std::uint32_t>(found - operations.begin()),
            static_cast<std::uint32_t>(found->written_arguments.size() - 1)};
  }

  detail::model_test::Operation& last() {
    if (!subject_.operations.empty()) return subject_.operations.back();
    throw std::logic_error("only_on_thread and blocks_while apply to the operation before them");
  }

  detail::model_test::Subject subject_;
};

}  // namespace lockstep
