// Gives one mutant to the checker or to the library's tests, in a process of its own, since it may
// crash, hang or eat memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "check/search.hpp"

namespace lockstep::mutants {

struct CheckerBudget {
  std::uint64_t generated;  ///< Schedules of generated scenarios.
  std::uint64_t stored;     ///< Schedules of the stored scenarios, which share them.
  kernel::Sampling sampling;
};

/// Whether each mutant would change anything in the checker's runs. One that would not gives the
/// very same runs, so there is no need to make them. Throws if the library fails with no mutant.
std::vector<bool> survey_checker(const CheckerBudget& budget);

/// For each mutant, after how many schedules the checker failed, if it did.
std::vector<std::optional<std::uint64_t>> give_to_checker(const std::vector<int>& mutants,
                                                          const CheckerBudget& budget,
                                                          std::size_t jobs);

/// For each mutant, whether a test failed. Throws if one fails with no mutant.
std::vector<bool> give_to_tests(const std::vector<int>& mutants, std::size_t jobs);

/// The same, for the conformance kit.
std::vector<bool> give_to_kit(const std::vector<int>& mutants, std::size_t jobs);

}  // namespace lockstep::mutants
