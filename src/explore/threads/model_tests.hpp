// The runtime's side of model_test/hooks.hpp, within a run.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/model_test/hooks.hpp"

namespace lockstep::explore {

/// What a run asks of one of its model tests, in place of running a scenario.
struct Question {
  detail::model_test::Request::Is is;
  std::vector<std::vector<std::uint32_t>> offers{};
};

}  // namespace lockstep::explore
