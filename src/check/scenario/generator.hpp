#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "check/scenario/scenario.hpp"

namespace rc {
template <class T>
class Gen;
}

namespace lockstep::check {

/// Small valid scenarios, which grow with RapidCheck's size and shrink by `smaller`.
rc::Gen<Scenario> scenarios();

/// The one that `scenarios` gives for this seed. If `only` has verbs, which must include `execute`,
/// it uses no others. Safe to call from many threads.
Scenario generate(std::uint64_t seed, std::span<const Verb> only = {});

/// Valid scenarios that are each one edit simpler, the largest edit first.
std::vector<Scenario> smaller(const Scenario& scenario);

/// Numbers tasks and gates in order of first use, as reading a file does. Drops tasks that nothing
/// starts and actions that cannot apply. With `rename`, tasks become a, b, c and so on.
Scenario tidy(Scenario scenario, bool rename);

}  // namespace lockstep::check
