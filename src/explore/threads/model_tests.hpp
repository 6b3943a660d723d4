// The runtime's side of model_test/hooks.hpp, within a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/model_test/hooks.hpp"

namespace lockstep::explore {

/// What a run asks of one of its model tests, in place of running a scenario.
struct Question {
  detail::model_test::Request::Is is;
  std::vector<std::vector<std::uint32_t>> offers{};
};

/// For each model test that the latest run has met, the number of scenarios that it asks for.
const std::vector<std::size_t>& model_tests_of_run();

}  // namespace lockstep::explore
