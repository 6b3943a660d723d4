// How far an exhaustive search went, as `check` and `explore` report it.
#pragma once

#include <optional>
#include <string>

#include "engine/kernel/search/driver.hpp"
#include "support/json.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

void add_completeness(Json& json, const kernel::Completeness& search);
/// Whole sentences, on a search that did not finish.
std::string shortfall(const kernel::Completeness& search);
/// For each `kernel::Bound`.
inline constexpr std::array<std::string_view, 4> bound_names{"rounds", "wakes", "timeouts",
                                                             "faults"};
/// Such as "1 spurious wake-up".
std::string cut_text(kernel::Bound bound, std::size_t most);

/// Such as "2 preemptions" or "no bound on preemptions".
std::string bound_text(std::optional<std::size_t> preemptions);
/// Such as "schedules, of roughly 2e+06". `estimate` may be 0.
std::string progress_unit(double estimate);

}  // namespace lockstep::check
