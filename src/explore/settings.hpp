// What a search is asked to do. It comes from the environment, since the arguments are the
// program's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "explore/runtime.hpp"

namespace lockstep::explore {

struct Settings {
  std::uint64_t seed = 1;
  std::optional<std::uint64_t> schedules;
  std::optional<double> seconds;
  kernel::Sampling sampling = kernel::Sampling::blend;
  std::uint64_t jobs = 1;
  std::uint64_t shard = 0;
  std::uint64_t shards = 1;
  std::size_t max_steps = 1'000'000;
  Options options;
  bool json = false;
  bool status_only = false;  ///< For mutants: a failure is neither shrunk nor shown.
  std::string replay, html, failures;
  /// What comes before a token, and after it, to replay it.
  std::string before_token, after_token;

  /// Throws `InputError`, naming the variable, if one is bad.
  static Settings from_environment(const std::string& program);
};

/// All that it takes to repeat one run of a program.
struct Token {
  std::string test_case;  ///< Empty unless it is a GoogleTest program.
  Options options;
  kernel::Recording recording;

  [[nodiscard]] std::string text() const;
  /// Throws `InputError` if it is damaged.
  static Token parse(const std::string& text);
};

}  // namespace lockstep::explore
