#pragma once

#include <string>

#include "orders.hpp"

namespace lockstep::detail::model_test {

/// One line that says what is wrong, the history with a column for each thread, and the reason.
std::string report_of(const History& history, const DeadEnd& dead_end);
std::string report_of(const History& history, const Invariant& broken);
/// The calls of each thread, for a run that has not ended.
std::string plan_of(const History& history);

}  // namespace lockstep::detail::model_test
