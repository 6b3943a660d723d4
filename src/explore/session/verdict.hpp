// What the search of one program, or of one of its test cases, has shown.
#pragma once

#include <string>

#include "explore/search/search.hpp"

namespace lockstep::explore {

struct Verdict {
  /// A whole program takes that of its case which comes last here.
  enum class Is : std::uint8_t { skipped, pass, unsupported, unfinished, fail };

  std::string test_case{};
  Is is = Is::pass;
  Counts counts{};
  bool searched_again = false;
  std::string kind{}, message{}, details{}, table{}, output{};
  std::string token{};
  std::string replay{};  ///< The token, or the file that holds a long one.
  std::string page{};

  [[nodiscard]] std::string headline() const;
  /// The command that replays it.
  [[nodiscard]] std::string command(const Settings& settings) const;

  template <class Archive>
  void transfer(Archive& archive) {
    archive(is);
    archive(counts);
    for (std::string* text :
         {&test_case, &kind, &message, &details, &table, &output, &token, &replay, &page})
      archive(*text);
  }
};

/// Repeats a failing run to report it, and leaves its files in `Settings::failures`.
Verdict verdict_of(const Search::Result& result, const std::string& test_case, const Counts& counts,
                   const Settings& settings);

/// A finding is worth more than its files, so a file that cannot be written is only a warning.
bool try_to_write(const std::string& path, const std::string& text);

}  // namespace lockstep::explore
