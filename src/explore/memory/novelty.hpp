// Tells a model test which of its calls do something for the first time, such as a resize.
#pragma once

#include <cstddef>

namespace lockstep::explore {

// As in model_test/hooks.hpp.
void watch_code(bool is_on);
std::size_t take_novelty();

/// Call for each access while `Execution::watches_code`. `code` is where it is made.
void note_reached(const void* code, const volatile void* address, bool writes);

}  // namespace lockstep::explore
