// What a search has shown, and how that is printed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explore/search/search.hpp"

namespace lockstep::explore {

/// Of the program, or of one of its test cases.
struct Verdict {
  /// In the order of their exit statuses.
  enum class Is : std::uint8_t { pass, fail, unsupported, unfinished };

  std::string test_case{};
  Is is = Is::pass;
  Counts counts{};
  bool searched_again = false;
  std::string kind{}, message{}, details{}, table{}, output{};
  std::string token{};
  std::string replay{};  ///< The token, or the file that holds a long one.
};

/// Repeats a failing run to report it, and writes the files that `settings` ask for.
Verdict verdict_of(const Search::Result& result, const std::string& test_case, const Counts& counts,
                   const Settings& settings);

/// Returns the exit status.
int print_verdicts(const std::vector<Verdict>& verdicts, double seconds, const Settings& settings);

}  // namespace lockstep::explore
