// The kernel is installed with lockstep::sim, so it lives in `detail`. The tools use a short name.
#pragma once

#include "engine/kernel/schedule.hpp"

namespace lockstep {
namespace kernel = detail::kernel;
}
