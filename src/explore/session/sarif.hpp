#pragma once

#include <string>
#include <vector>

#include "explore/session/verdict.hpp"

namespace lockstep::explore {

/// A log in SARIF 2.1.0. Unless `is_whole`, it says that the search did not run to its end.
std::string sarif_of(const std::vector<Finding>& findings, bool is_whole, const Settings& settings);

}  // namespace lockstep::explore
