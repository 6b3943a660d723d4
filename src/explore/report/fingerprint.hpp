#pragma once

#include <string>

#include "explore/execution/story.hpp"

namespace lockstep::explore {

/// One line that names a failure by its kind and its functions. It has no number of a line or a
/// thread, so it stays when code moves or another schedule shows the failure.
std::string fingerprint_of(const kernel::Failure& failure, const Story& story,
                           const std::string& test_case);

}  // namespace lockstep::explore
