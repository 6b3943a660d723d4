// What the search of one program, or of one of its test cases, has shown.
#pragma once

#include <string>

#include "explore/search/search.hpp"
#include "support/json.hpp"

namespace lockstep::explore {

/// A failure, or the reason why a search has no verdict.
struct Finding {
  std::string test_case{};
  std::string kind{}, message{}, details{}, table{}, output{};
  std::string fingerprint{};
  std::string stacks = "[]";  ///< `Report::stacks`, as text.
  std::string token{};
  std::string replay{};  ///< The token, or the file that holds a long one.
  std::string page{};

  [[nodiscard]] std::string headline() const;
  /// The command that replays it.
  [[nodiscard]] std::string command(const Settings& settings) const;
  [[nodiscard]] Json stacks_as_json() const { return Json::parse(stacks); }

  template <class Archive>
  void transfer(Archive& archive) {
    for (std::string* text : {&test_case, &kind, &message, &details, &table, &output, &fingerprint,
                              &stacks, &token, &replay, &page})
      archive(*text);
  }
};

/// Its own finding is the first, if it has any.
struct Verdict : Finding {
  /// A whole program takes that of its case which comes last here.
  enum class Is : std::uint8_t { skipped, pass, unsupported, unfinished, fail };

  Is is = Is::pass;
  Counts counts{};
  bool searched_again = false;
  std::vector<Finding> later_findings{};
  std::vector<std::string> known_findings{};  ///< The fingerprints of those that it met.
  std::vector<std::string> functions_alone{}, functions_beside_others{};

  /// Adds a search of the same case that went on from this one's findings.
  void add(const Verdict& later);

  template <class Archive>
  void transfer(Archive& archive) {
    Finding::transfer(archive);
    archive(is);
    archive(counts);
    archive(later_findings);
    for (auto* list : {&known_findings, &functions_alone, &functions_beside_others}) archive(*list);
  }
};

/// Repeats a failing run to report it, and leaves its files in `Settings::failures`.
Verdict verdict_of(const Search::Result& result, const std::string& test_case, const Search* search,
                   const Settings& settings);

/// A finding is worth more than its files, so a file that cannot be written is only a warning.
bool try_to_write(const std::string& path, const std::string& text);

}  // namespace lockstep::explore
