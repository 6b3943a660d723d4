#include "faults/mutants/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <regex>

namespace lockstep::mutants {

bool Token::is_word() const {
  return std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '_';
}

bool Token::is_one_of(std::initializer_list<std::string_view> texts) const {
  return std::ranges::find(texts, text) != texts.end();
}

std::vector<Token> tokenise(const std::string& code) {
  static const std::regex token(
      R"(#[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])'|\w+|::|->|&&|\|\||\+\+|--|[-+*/|&=!<>]=|<<|>>(?= \d| [a-z_]+\))|\S)");
  std::vector<Token> tokens;
  std::vector<std::size_t> open;
  for (std::sregex_iterator match(code.begin(), code.end(), token), end; match != end; ++match) {
    const auto at = static_cast<std::size_t>(match->position());
    if (code[at] == '#') continue;
    const auto is_space = [&](std::size_t i) {
      return i >= code.size() || std::isspace(static_cast<unsigned char>(code[i])) != 0;
    };
    const std::size_t index = tokens.size();
    const bool spaced = is_space(at - 1) && is_space(at + match->str().size());
    Token& added = tokens.emplace_back(Token{match->str(), at, spaced, index});
    const bool names_operator = index > 0 && tokens[index - 1].text == "operator";
    const bool in_template = !open.empty() && tokens[open.back()].text == "<";
    if (added.is_one_of({"(", "[", "{"}) || (added.text == "<" && !spaced && !names_operator)) {
      open.push_back(index);
    } else if (added.is_one_of({")", "]", "}"}) || (added.text == ">" && !spaced && in_template)) {
      added.partner = open.back();
      tokens[open.back()].partner = index;
      open.pop_back();
    }
  }
  return tokens;
}

}  // namespace lockstep::mutants
