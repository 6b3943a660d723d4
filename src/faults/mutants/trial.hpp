// Gives mutants to the checks. Each gets a process of its own, since it may crash, hang or eat
// memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "check/run/search.hpp"
#include "faults/mutants/mutant.hpp"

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

// Each of these throws if its program fails with no mutant.

/// `reached`, if given, is filled with those that the proof's compiled code has a path to.
Mutants refused_by_proof(const Mutants& mutants, std::size_t jobs, Mutants* reached = nullptr);
/// `program` names a file in proptests/explore.
Mutants killed_by_explored(const std::string& program, const Mutants& mutants,
                           std::uint64_t schedules, std::size_t jobs);
/// The library's tests under `explore`, with `schedules` for each.
Mutants killed_by_explored_tests(const Mutants& mutants, std::uint64_t schedules, std::size_t jobs);
/// The library's tests that `explore` cannot run.
Mutants killed_on_real_threads(const Mutants& mutants, std::size_t jobs);
/// The other "tests" or the "service-tests", on real threads under AddressSanitizer.
Mutants killed_under_sanitizer(const std::string& tests, const Mutants& mutants, std::size_t jobs);
Mutants killed_by_kit(const Mutants& mutants, std::size_t jobs);

}  // namespace lockstep::mutants
