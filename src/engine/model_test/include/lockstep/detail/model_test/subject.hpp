// A model test with its types erased, which is all that the compiled part knows of it.
#pragma once

#include <any>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

namespace lockstep::detail::model_test {

/// Anything that is only held, and later cast back: the tested object, the model or a value.
class Held {
 public:
  virtual ~Held() = default;
};

template <class T>
struct Holder final : Held {
  template <class Make>
  explicit Holder(const Make& make) : value(make()) {}
  T value;
};

struct Result {
  std::unique_ptr<Held> value;  ///< Null for `void` and for an exception.
  std::string (*text_of)(const Held&) = nullptr;
  const std::type_info* thrown = nullptr;
};

/// An operation with its arguments.
class Call {
 public:
  virtual ~Call() = default;

  [[nodiscard]] virtual std::string arguments_text() const = 0;
  virtual Result on_tested(Held& tested) const = 0;
  virtual Result on_model(Held& model) const = 0;
  /// Requires that both have a value.
  [[nodiscard]] virtual bool are_equal(const Held& of_tested, const Held& of_model) const = 0;
};

/// Parts 1 to 3 of a scenario are threads, which run at once. The test's own thread runs the first
/// and the last.
inline constexpr std::size_t before = 0;
inline constexpr std::size_t after = 4;

/// Names the arguments that RapidCheck generates from a seed and a size, after some shrinks.
struct ArgumentsKey {
  /// With this size, `seed` is an index into `Operation::written_arguments`.
  static constexpr std::uint32_t written = ~std::uint32_t{0};

  std::uint32_t seed = 0;
  std::uint32_t size = 0;
  std::vector<std::uint32_t> shrinks{};

  auto operator<=>(const ArgumentsKey&) const = default;
};

struct Operation {
  std::string name;
  /// Null if there is no such shrink.
  std::function<std::unique_ptr<Call>(const ArgumentsKey&)> make_call;
  /// From a tuple. Null if that has other types.
  std::function<std::unique_ptr<Call>(const std::any&)> make_written_call;
  std::vector<std::any> written_arguments{};
  std::uint32_t only_thread = 0;  ///< 0 is any.
  std::function<bool(Held& model)> blocks{};

  /// Null if the key names no arguments.
  [[nodiscard]] std::unique_ptr<Call> call_with(const ArgumentsKey& key) const {
    if (key.size != ArgumentsKey::written) return make_call(key);
    return key.seed < written_arguments.size() && key.shrinks.empty()
               ? make_written_call(written_arguments[key.seed])
               : nullptr;
  }
  [[nodiscard]] bool may_run_in(std::size_t part) const {
    return only_thread == 0 || part == before || part == after || only_thread == part;
  }
};

struct Invariant {
  std::string name;
  std::function<bool(Held& tested)> holds;
};

struct Subject {
  struct WrittenCall {
    std::size_t part;
    std::uint32_t operation;
    std::uint32_t arguments;  ///< An index into its `written_arguments`.
  };

  std::function<std::unique_ptr<Held>()> make_tested, make_model;
  std::vector<Operation> operations{};
  std::vector<Invariant> invariants{};
  std::vector<std::vector<WrittenCall>> written{};
  std::size_t threads = 3;
  std::size_t calls = 3;  ///< On each thread.
  std::size_t calls_before = 100;
  std::size_t calls_in_every_scenario = 2;
  std::size_t scenarios = 400;
};

/// Fails the current test if the tested class does not behave like the model.
void check(const Subject& subject, const char* file, int line);

}  // namespace lockstep::detail::model_test
