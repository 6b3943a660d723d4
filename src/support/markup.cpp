#include "support/markup.hpp"

namespace lockstep::check {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      escaped += "&#" + std::to_string(int{c}) + ';';
    } else {
      // XML has no way to write the other control characters.
      escaped += static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t' ? '?' : c;
    }
  }
  return escaped;
}

}  // namespace lockstep::check
