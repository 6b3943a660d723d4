// Which calls a model test makes, and on which threads.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "hooks.hpp"
#include "lockstep/detail/model_test/subject.hpp"

namespace lockstep::detail::model_test {

struct PlannedCall {
  std::uint32_t operation = 0;
  ArgumentsKey arguments;

  auto operator<=>(const PlannedCall&) const = default;
};

using Scenario = std::array<std::vector<PlannedCall>, after + 1>;

/// Scenarios grow with their number, and every second may have a long beginning. No one-at-a-time
/// order of one blocks for ever.
Scenario generate(const Subject& subject, std::uint64_t seed, std::size_t number,
                  const Hooks* hooks);
/// Those that are one edit simpler, the largest edit first.
std::vector<Scenario> smaller(const Subject& subject, const Scenario& scenario);

std::vector<std::uint32_t> numbers_of(const Scenario& scenario);
/// Nothing if they do not fit `subject`, as when the test has changed since a token was made.
std::optional<Scenario> scenario_of(const Subject& subject, Numbers numbers);

}  // namespace lockstep::detail::model_test
