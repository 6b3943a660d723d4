// The runtime's side of model_test/hooks.hpp, within a run.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/model_test/hooks.hpp"

namespace lockstep::explore {

/// What a run asks of one of its model tests, in place of running a scenario.
struct Question {
  struct Offer {
    std::vector<std::uint32_t> scenario;
    detail::model_test::Offer is;
  };

  detail::model_test::Request::Is is;
  std::vector<Offer> offers{};
};

}  // namespace lockstep::explore
