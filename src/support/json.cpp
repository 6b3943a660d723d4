#include "support/json.hpp"

#include <sstream>

namespace lockstep {

// The library gives every value a line, indented by its depth. The deeper ones are joined up again.
std::string json_text(const Json& json, std::size_t levels) {
  std::istringstream lines(json.dump(1, ' ', false, Json::error_handler_t::replace));
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t depth = line.find_first_not_of(' ');
    if (text.ends_with(',')) text += depth <= levels ? '\n' + std::string(depth, ' ') : " ";
    text.append(line, depth);
  }
  return text;
}

}  // namespace lockstep
