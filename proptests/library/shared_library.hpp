// A shared library with hidden visibility, and so with its own copy of each of our inline
// variables.
#pragma once

#include <functional>

#include "lockstep/lockstep.hpp"

namespace lockstep::tests {

/// With one worker, already started.
[[gnu::visibility("default")]] ThreadPoolExecutor* make_pool_in_library(
    std::function<void()> terminated);

}  // namespace lockstep::tests
