// Looks for a failing run, and shrinks it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "check/run/simulate.hpp"
#include "check/scenario/generator.hpp"
#include "engine/kernel/search/driver.hpp"

namespace lockstep::check {

inline constexpr kernel::Sampling default_sampling = kernel::Sampling::blend;

struct SearchOptions {
  std::vector<Scenario> scenarios{};  ///< If there are none, they are generated.
  std::uint64_t seed = 0;
  std::optional<std::uint64_t> schedules{};  ///< Of all shards together.
  std::optional<std::chrono::duration<double>> time{};
  kernel::Sampling sampling = default_sampling;
  std::size_t jobs = 1;
  std::uint64_t shard = 0;
  std::uint64_t shards = 1;
  bool harm_only = false;
  bool follow_table = true;
  bool want_outcomes = false;  ///< An exhaustive search always collects them.
  std::function<void(std::uint64_t schedules, double estimate)> progress{};
  std::optional<kernel::Clock> clock{};  ///< By default, both.
  bool spurious_wake = false;            ///< Whether an exhaustive search tries one in each run.
  std::function<Scenario(std::uint64_t seed)> generate = [](std::uint64_t from) {
    return check::generate(from);
  };
};

struct Finding {
  Scenario scenario;
  kernel::Outcome outcome;

  [[nodiscard]] std::string kind() const { return outcome.failure ? outcome.failure->kind : ""; }
};

struct SearchResult : kernel::Totals {
  std::uint64_t scenarios = 0;
  std::uint64_t model_objections = 0;
  std::uint64_t blocked = 0;
  std::string first_blocked;
  Coverage coverage;
  std::optional<Finding> finding;
  std::size_t source = 0;  ///< Which of the given scenarios `finding` or `first_blocked` is from.
  std::set<std::string> outcomes;
  std::optional<Scenario> generated;  ///< The scenario of one batch.

  /// Adds a search that came after this one.
  void append(SearchResult&& later);
};

/// Samples schedules. With a count and no time, the result does not depend on `jobs`.
SearchResult sample(const SearchOptions& options);

/// Every schedule of each given scenario with at most so many preemptions, unless time or the
/// count runs out. Jobs and shards divide the search of one scenario, and take several whole.
SearchResult exhaust(const SearchOptions& options, std::optional<std::size_t> preemptions,
                     bool cache = true);

/// Shrinks the scenario, then the schedule, keeping the broken promise. It depends on nothing but
/// its arguments. It seeks other failing runs for about `most_steps`.
Finding shrink(Finding finding, bool harm_only, bool rename,
               std::int64_t most_steps = usual_shrinking_steps);
Finding shrink_schedule_only(Finding finding, bool harm_only,
                             std::int64_t most_steps = usual_shrinking_steps);

}  // namespace lockstep::check
