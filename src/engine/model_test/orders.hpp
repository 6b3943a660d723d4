// The orders in which the model can take a scenario's calls, one at a time.
#pragma once

#include <optional>
#include <vector>

#include "history.hpp"

namespace lockstep::detail::model_test {

/// The order that explains the most of a history, and why it can go no further.
struct DeadEnd {
  struct Refusal {
    const Record* record;
    std::optional<Result> of_model;  ///< Nothing if the model would block.
  };
  std::vector<const Record*> order;
  std::vector<Refusal> refusals;  ///< Of each call that may come next.
};

/// Nothing if some order explains `history`. It must keep each call that ended before another began
/// ahead of that one.
std::optional<DeadEnd> find_no_order(const Subject& subject, const History& history);

struct PlaceInScenario {
  std::size_t part;
  std::size_t index;
};

/// A call at which some order of `scenario` comes to a stop, with every thread blocked.
std::optional<PlaceInScenario> call_that_may_block_for_ever(const Subject& subject,
                                                            const Scenario& scenario);

}  // namespace lockstep::detail::model_test
