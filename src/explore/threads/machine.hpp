// What the program is told of the machine and of its own process. It is the same in every run.
#pragma once

#include <cstddef>
#include <string>

namespace lockstep::explore {

/// Call once. It lifts our own limit on descriptors, since each file that a run writes takes one.
void prepare_limits();
/// The program's soft limit.
std::size_t limit_on(int resource);
std::string random_bytes(std::size_t size);

}  // namespace lockstep::explore
