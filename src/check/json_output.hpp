// The little JSON that the commands write, without the cost of compiling the JSON library for each.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lockstep::check {

std::string json_string(std::string_view text);
std::string json_list(const std::vector<std::string>& encoded);

class JsonObject {
 public:
  JsonObject& add(std::string_view key, std::string_view text) {
    return add_encoded(key, json_string(text));
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  JsonObject& add(std::string_view key, Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
      return add_encoded(key, number ? "true" : "false");
    } else if constexpr (std::is_floating_point_v<Number>) {
      return add_encoded(key, encode(number));
    } else {
      return add_encoded(key, std::to_string(number));
    }
  }

  JsonObject& add_encoded(std::string_view key, std::string_view json);
  [[nodiscard]] std::string text() const { return '{' + members_ + '}'; }

 private:
  static std::string encode(double number);

  std::string members_;
};

}  // namespace lockstep::check
