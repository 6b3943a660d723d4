#pragma once

#include <string>

#include "explore/execution/execution.hpp"

namespace lockstep::explore {

/// All that it takes to repeat one run of a program.
struct Token {
  std::string test_case;  ///< Empty unless the program is searched case by case.
  Options options;
  kernel::Recording recording;

  [[nodiscard]] std::string text() const;
  /// Throws `InputError` if it is damaged.
  static Token parse(const std::string& text);
  /// `given` is a token, or a file that holds one.
  static Token load(const std::string& given);
};

}  // namespace lockstep::explore
