#include "support/input_error.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace lockstep::check {
namespace {

constexpr std::size_t longest_shown = 60;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string unknown(std::string_view what, std::string_view word,
                    const std::vector<std::string_view>& known) {
  std::string opening = fmt::format("unknown {} {}", what, in_quotes(word));
  if (known.empty()) return opening;
  const std::string_view typed = word.substr(0, longest_shown);
  const auto distance = [&](std::string_view candidate) {
    return candidate.starts_with(typed) && typed.size() > 2 ? 1 : edit_distance(typed, candidate);
  };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  if (distance(nearest) <= std::max<std::size_t>(2, nearest.size() / 3)) {
    return fmt::format("{}; did you mean \"{}\"?", opening, nearest);
  }
  return fmt::format("{}; expected one of: {}", opening, fmt::join(known, ", "));
}

std::string in_quotes(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, longest_shown),
                     text.size() > longest_shown ? "..." : "");
}

void refuse_token_of_another_tool(std::string_view token, char own) {
  const auto refuse_if = [&](std::string_view first, std::string_view second, const char* whose) {
    if (first.front() != own && (token.starts_with(first) || token.starts_with(second)))
      throw InputError(std::string("that token is of ") + whose);
  };
  refuse_if("v1.", "v2.", "a run of the pool's checker, so give it to `replay` with no program");
  refuse_if("sim1.", "sim2.",
            "a test that uses lockstep::sim, so run that test with LOCKSTEP_REPLAY set to it");
  refuse_if("x1.", "x1.",
            "a run of your own program, so give it to `explore --replay` with the program");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

}  // namespace lockstep::check
