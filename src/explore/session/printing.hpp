// The verdicts as text or JSON, and as JUnit XML.
#pragma once

#include <vector>

#include "explore/session/verdict.hpp"

namespace lockstep::explore {

/// `verdicts` is empty for a shard with no test case.
/// Returns the exit status. Throws `InputError` if nothing could be explored.
int print_verdicts(const std::vector<Verdict>& verdicts, double seconds, const Settings& settings,
                   const Fingerprints& baseline);

}  // namespace lockstep::explore
