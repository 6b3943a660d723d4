// A model test with its types erased, which is all that the compiled part knows of it.
#pragma once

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

/// Names the arguments that RapidCheck generates from a seed and a size, after some shrinks.
struct ArgumentsKey {
  std::uint32_t seed = 0;
  std::uint32_t size = 0;
  std::vector<std::uint32_t> shrinks{};
};

struct Operation {
  std::string name;
  /// Null if there is no such shrink.
  std::function<std::unique_ptr<Call>(const ArgumentsKey&)> make_call;
  std::uint32_t only_thread = 0;  ///< 0 is any.
  std::function<bool(Held& model)> blocks{};
};

struct Subject {
  std::function<std::unique_ptr<Held>()> make_tested, make_model;
  std::vector<Operation> operations{};
  std::size_t threads = 3;
  std::size_t calls = 3;  ///< On each thread.
  std::size_t scenarios = 250;
};

/// Fails the current test if the tested class does not behave like the model.
void check(const Subject& subject, const char* file, int line);

}  // namespace lockstep::detail::model_test
