// Runs the program over many schedules, and makes a failing one short.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "explore/settings.hpp"
#include "explore/threads.hpp"

namespace lockstep::explore {

struct Found {
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  std::optional<Token> failing;
};

/// The program, or one case of a GoogleTest program.
class Subject {
 public:
  Subject(Entry entry, std::string test_case, const Settings& settings);

  /// The result does not depend on `jobs`, if there is a count and races are reported.
  Found search(std::optional<double> seconds);
  Token shrink(const Token& failing);

  struct Shown {
    kernel::Outcome outcome;
    Story story;
    std::string output;
    Token token;
    bool fits;
  };
  Shown show(const Token& token);

  /// What one run with the default schedule prints, and whether it passes.
  std::pair<std::string, bool> run_once();

 private:
  kernel::Outcome once(kernel::Strategy& strategy, Options& options, Story* story = nullptr);
  struct Shared;
  void search_share(std::uint64_t job, std::size_t length, std::optional<double> seconds,
                    Shared& shared);

  Entry entry_;
  const std::string test_case_;
  const Settings& settings_;
};

}  // namespace lockstep::explore
