// One header of the library, and the run-time switches that are put into it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "faults/catalogue/source_text.hpp"
#include "faults/mutants/tokens.hpp"

namespace lockstep::mutants {

/// The tokens from `first` to `last`, both included.
struct Span {
  std::size_t first, last;
  auto operator<=>(const Span&) const = default;
};

class MutatedFile {
 public:
  /// Each mutant is added to `list`, as a line of C++.
  MutatedFile(std::filesystem::path name, const std::string& source,
              std::vector<std::string>& list);

  const std::filesystem::path file;
  const std::string code;  ///< With no comments.
  const std::vector<Token> tokens;

  /// The tokens that may be changed: not what is settled at compile time, or only reports to the
  /// checker.
  [[nodiscard]] std::vector<std::size_t> places() const;
  [[nodiscard]] bool reports_to_checker(std::size_t token) const;
  [[nodiscard]] std::string on_one_line(Span span) const;

  /// Gives the new mutant's number.
  int add(Span span, std::string_view change);
  /// The text round a longer span goes outside that round a shorter one.
  void wrap(Span span, std::string before, std::string after, bool is_innermost = false);

  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] std::size_t end_of_skipped(std::size_t i) const;

  const std::string source_;
  std::vector<std::string>& list_;
  std::vector<check::Insertion> insertions_;
  std::map<std::string, int> repeats_;
};

// The kinds of mutant. docs/bugs.md describes them.
void change_conditions_and_drop_calls(MutatedFile& file);
void weaken_synchronisation(MutatedFile& file);
void swap_statements(MutatedFile& file);

}  // namespace lockstep::mutants
