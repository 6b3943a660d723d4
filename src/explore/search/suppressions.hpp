// Races that are not to be reported, in ThreadSanitizer's format.
#pragma once

#include <string>
#include <vector>

#include "explore/execution/story.hpp"

namespace lockstep::explore {

class Suppressions {
 public:
  /// Those for the standard libraries, those that the program and `TSAN_OPTIONS` give, and those in
  /// `file` unless that is empty. Throws `InputError` for a bad line or a missing file.
  explicit Suppressions(const std::string& file);

  /// Whether one matches either access of the race that the story ends in.
  [[nodiscard]] bool cover(const kernel::Failure& failure, const Story& story) const;
  /// Whether there is any of its type.
  [[nodiscard]] bool may_cover(const kernel::Failure& failure) const;

 private:
  struct Line {
    std::string type;
    std::string pattern;
  };

  void add(const std::string& text, const std::string& source);
  void add_from_options(const std::string& options);

  std::vector<Line> lines_;
};

}  // namespace lockstep::explore
