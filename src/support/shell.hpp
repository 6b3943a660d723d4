#pragma once

#include <string>
#include <vector>

namespace lockstep::check {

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

}  // namespace lockstep::check
