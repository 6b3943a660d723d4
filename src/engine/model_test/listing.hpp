// The scenarios that are not drawn at random.
#pragma once

#include <vector>

#include "scenario.hpp"

namespace lockstep::detail::model_test {

/// Those that the test's author wrote.
std::vector<Scenario> written_scenarios(const Subject& subject);

/// Each with up to `Subject::calls_in_every_scenario` calls, where an operation has two values for
/// its arguments. Nothing if they are too many.
std::optional<std::vector<Scenario>> every_scenario(const Subject& subject);

}  // namespace lockstep::detail::model_test
