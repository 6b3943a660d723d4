#include "explore/suites/framework.hpp"

#include <algorithm>
#include <sstream>

#include "explore/execution/upper_layers.hpp"
#include "explore/host/modules.hpp"

namespace lockstep::explore {

const Framework* framework_of_program() {
  for (const Framework* framework :
       {&google_test(), &catch2(), &doctest(), &boost_test(), &rust_tests()}) {
    if (framework->is_present()) return framework;
  }
  return nullptr;
}

std::string place_of_failed_check(const std::string& output) {
  for (const std::string& line : lines_of(output)) {
    for (const char* mark : {": Failure", ": FAILED:", ": ERROR: ", ": FATAL ERROR: ",
                             ": error: in ", ": fatal error: in "}) {
      if (line.find(mark) == std::string::npos) continue;
      std::string place = line.substr(0, line.find(mark));
      place.erase(0, place.rfind('/') + 1);
      // Boost.Test writes file(line).
      if (place.ends_with(')')) place.pop_back();
      std::ranges::replace(place, '(', ':');
      if (!place.empty() && std::isdigit(place.back()) != 0) return place;
    }
  }
  return "";
}

bool program_has_text(std::string_view text) {
  return std::ranges::any_of(modules(), [&](const Module& module) {
    return !module.serves_only_us && !module.is_system && !module.is_cpp_library() &&
           module.has_text(text);
  });
}

bool is_option(const std::string& word, std::initializer_list<std::string_view> options) {
  return std::ranges::count(options, std::string_view(word).substr(0, word.find('='))) != 0;
}

bool has_option(const Words& arguments, std::initializer_list<std::string_view> options) {
  return std::ranges::any_of(arguments,
                             [&](const std::string& word) { return is_option(word, options); });
}

std::string value_of(const Words& arguments, std::initializer_list<std::string_view> options) {
  for (std::size_t i = arguments.size(); i-- > 0;) {
    if (!is_option(arguments[i], options)) continue;
    const std::size_t equals = arguments[i].find('=');
    if (equals != std::string::npos) return arguments[i].substr(equals + 1);
    return i + 1 < arguments.size() ? arguments[i + 1] : "";
  }
  return "";
}

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::string escaped(const std::string& text, std::string_view special) {
  std::string result;
  for (const char c : text)
    result += special.find(c) != std::string_view::npos ? std::string{'\\', c} : std::string{c};
  return result;
}

}  // namespace lockstep::explore
