// Just enough C++ syntax to find conditions, comparisons and calls. It relies on clang-format,
// which puts spaces round an operator and none round a template's brackets or in `T&&`.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::mutants {

struct Token {
  std::string text;
  std::size_t at;
  bool has_spaces_round;
  std::size_t partner;  ///< The matching bracket, or the token's own index.

  [[nodiscard]] std::size_t end() const { return at + text.size(); }
  [[nodiscard]] bool is_word() const;
  [[nodiscard]] bool is_one_of(std::initializer_list<std::string_view> texts) const;
};

/// `code` has no comments. Preprocessor lines are left out.
std::vector<Token> tokenise(const std::string& code);

}  // namespace lockstep::mutants
