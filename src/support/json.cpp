#include "support/json.hpp"

#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

namespace lockstep::check {

using Json = nlohmann::ordered_json;

JsonValue::JsonValue(std::unique_ptr<Json> value) : value_(std::move(value)) {}
JsonValue::JsonValue(const JsonValue& other) : value_(std::make_unique<Json>(*other.value_)) {}
JsonValue::~JsonValue() = default;

template <class Plain>
JsonValue JsonValue::of(Plain value) {
  return JsonValue(std::make_unique<Json>(value));
}
template JsonValue JsonValue::of(std::string_view);
template JsonValue JsonValue::of(bool);
template JsonValue JsonValue::of(double);
template JsonValue JsonValue::of(std::int64_t);
template JsonValue JsonValue::of(std::uint64_t);

JsonValue JsonValue::object() { return of(Json::value_t::object); }
JsonValue JsonValue::list() { return of(Json::value_t::array); }

JsonValue& JsonValue::add(std::string_view key, const JsonValue& value) {
  (*value_)[std::string(key)] = *value.value_;
  return *this;
}

JsonValue& JsonValue::add(const JsonValue& item) {
  value_->push_back(*item.value_);
  return *this;
}

// The library gives every value a line, indented by its depth. The deeper ones are joined up again.
std::string JsonValue::text(std::size_t levels) const {
  std::istringstream lines(value_->dump(1, ' ', false, Json::error_handler_t::replace));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t depth = line.find_first_not_of(' ');
    if (text.ends_with(',')) text += depth <= levels ? '\n' + std::string(depth, ' ') : " ";
    text.append(line, depth);
  }
  return text;
}

}  // namespace lockstep::check
