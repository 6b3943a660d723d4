// Scenarios whose threads start only after many calls, at a resize, a wrap or an eviction.
#pragma once

#include <optional>

#include "scenario.hpp"

namespace lockstep::detail::model_test {

/// Makes a long list of calls on one thread, and starts the threads at a call that reaches new
/// code. Nothing if none does. With no `hooks` it sees no code, and starts them anywhere.
std::optional<Scenario> generate_long(const Subject& subject, std::uint64_t seed,
                                      std::size_t number, const Hooks* hooks);

}  // namespace lockstep::detail::model_test
