#include "check/json_output.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace lockstep::check {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_list(const std::vector<std::string>& encoded) {
  return fmt::format("[{}]", fmt::join(encoded, ", "));
}

JsonObject& JsonObject::add_encoded(std::string_view key, std::string_view json) {
  members_ += fmt::format("{}{}: {}", members_.empty() ? "" : ", ", json_string(key), json);
  return *this;
}

std::string JsonObject::encode(double number) { return nlohmann::json(number).dump(); }

}  // namespace lockstep::check
