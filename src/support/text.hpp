// Text for messages, pages and commands.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::check {

/// Such as "1 step" or "2 steps". The noun's plural must end in a plain s.
inline std::string counted(std::uint64_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

/// As a line that a shell reads back as these same words.
inline std::string shell_words(const std::vector<std::string>& words) {
  constexpr auto plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./,:";
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    const bool needs_quotes = word.empty() || word.find_first_not_of(plain) != std::string::npos;
    if (needs_quotes) line += '\'';
    for (const char c : word) line += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    if (needs_quotes) line += '\'';
  }
  return line;
}

/// For HTML and XML, in text and in quoted attributes.
inline std::string escape_markup(std::string_view text) {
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
