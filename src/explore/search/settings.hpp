// What a search is asked to do. It comes from the environment, since the arguments are the
// program's.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "engine/kernel/exhaustive/branching.hpp"
#include "engine/kernel/search/plan.hpp"
#include "explore/execution/execution.hpp"

namespace lockstep::explore {

struct Settings {
  kernel::Plan plan;  ///< For each test case.
  std::optional<kernel::Budget::Seconds> time;
  std::optional<std::size_t> max_steps;
  bool has_usual_count = false;  ///< Neither a count nor a time was given.
  bool is_exhaustive = false;
  kernel::Bounds bounds{.is_systematic = true};  ///< For the first pass of such a search.
  /// Those that the user gave. They are part of the question, like a bound on preemptions.
  std::set<kernel::Bound> given_bounds;
  kernel::Clock clock = kernel::Clock::ordered;
  Options options;
  bool json = false;
  bool all_steps = false;
  bool requires_threads = false;
  bool then_runs = false;    ///< The program runs once for real, after a pass.
  bool status_only = false;  ///< A failure is neither shrunk nor shown.
  bool keeps_going = false;
  bool skips_prefixes = true;  ///< See sampled_run.hpp.
  bool lists_functions = false;
  std::size_t most_megabytes = 0;
  std::string replay, suppressions, baseline, saved_baseline, html, junit, sarif, failures;
  /// What comes before a token, and after it, to replay it.
  std::string before_token, after_token;

  /// Throws `InputError`, naming the variable, if one is bad.
  static Settings from_environment(const std::string& program);
};

}  // namespace lockstep::explore
