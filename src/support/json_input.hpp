// JSON as people write it: comments, any letter case in keys, and errors that name the place.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/input_error.hpp"
#include "support/limits.hpp"

namespace lockstep::check {

using Json = nlohmann::ordered_json;

/// Throws `InputError` for broken JSON, a key given twice, or input past the limits.
std::shared_ptr<const Json> parse_json(std::string_view text);

/// A value and its path from the top, such as `clients[0][2]`. A wrong type throws `InputError`.
class Field {
 public:
  explicit Field(const Json& value, std::string path = "")
      : value_(&value), path_(std::move(path)) {}

  [[noreturn]] void refuse(const std::string& cause) const;

  /// Requires an object with no keys but these.
  void allow_only(const std::vector<std::string_view>& keys) const;
  [[nodiscard]] std::optional<Field> find(std::string_view key) const;
  [[nodiscard]] Field at(std::string_view key) const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> members() const;
  [[nodiscard]] std::vector<Field> items() const;

  [[nodiscard]] bool is_text() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::uint32_t number() const;
  [[nodiscard]] bool flag() const;
  /// The index of this word among `words`, whatever its case and the spaces round it.
  [[nodiscard]] std::size_t one_of(std::string_view what,
                                   const std::vector<std::string_view>& words) const;

 private:
  void expect(bool holds, std::string_view kind) const;

  const Json* value_;
  std::string path_;
};

}  // namespace lockstep::check
