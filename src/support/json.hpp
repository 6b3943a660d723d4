// JSON for output. The JSON library builds and writes it, behind a pointer so that it is compiled
// once.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <type_traits>

namespace lockstep::check {

class JsonValue {
 public:
  static JsonValue object();
  static JsonValue list();

  template <std::convertible_to<std::string_view> Text>
  JsonValue(const Text& text) : JsonValue(of(std::string_view(text))) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  JsonValue(Number number) : JsonValue(of(widen(number))) {}

  JsonValue(const JsonValue& other);
  JsonValue& operator=(const JsonValue&) = delete;
  ~JsonValue();

  /// For an object.
  JsonValue& add(std::string_view key, const JsonValue& value);
  /// For a list.
  JsonValue& add(const JsonValue& item);

  /// Members down to `levels` deep get lines of their own. With 0, it is all one line.
  [[nodiscard]] std::string text(std::size_t levels = 0) const;

 private:
  explicit JsonValue(std::unique_ptr<nlohmann::ordered_json> value);

  template <class Number>
  static auto widen(Number number) {
    if constexpr (std::is_same_v<Number, bool> || std::is_floating_point_v<Number>) {
      return number;
    } else {
      return std::conditional_t<std::is_signed_v<Number>, std::int64_t, std::uint64_t>{number};
    }
  }

  template <class Plain>
  static JsonValue of(Plain value);

  std::unique_ptr<nlohmann::ordered_json> value_;
};

}  // namespace lockstep::check
