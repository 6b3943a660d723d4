#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>

namespace lockstep {

using Json = nlohmann::ordered_json;

/// Members down to `levels` deep get lines of their own. With 0, it is all one line.
std::string json_text(const Json& json, std::size_t levels = 0);

}  // namespace lockstep
