// How far an exhaustive search went, as `check` and `explore` report it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/kernel/search/driver.hpp"
#include "support/json.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

struct Completeness {
  bool finished = true;
  std::uint64_t executions = 0;
  std::optional<std::uint64_t> complete_to = kernel::unlimited;
  double schedules_left = 0;
  kernel::Doubts doubts{};

  static Completeness of(const kernel::Totals& totals);
  /// Adds a search of something else.
  Completeness& operator+=(const Completeness& more);

  void add_to(JsonValue& json) const;
  /// Whole sentences, on a search that did not finish.
  [[nodiscard]] std::string shortfall() const;
  /// Empty unless the search treated a loop in a way that may hide a schedule.
  [[nodiscard]] std::string warning() const;
};

/// Such as "2 preemptions" or "no bound on preemptions".
std::string bound_text(std::optional<std::size_t> preemptions);
/// Such as "schedules, of roughly 2e+06". `estimate` may be 0.
std::string progress_unit(double estimate);

}  // namespace lockstep::check
