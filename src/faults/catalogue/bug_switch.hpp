#pragma once

#include <string_view>

namespace lockstep::check {

/// Switches on one entry of the catalogue, or none for an empty name. Call it while no pool exists.
/// False if this program was built without that entry.
bool switch_on(std::string_view bug);

/// Empty unless the entry was left out of this program, because the library has changed under it.
std::string_view why_stale(std::string_view bug);

}  // namespace lockstep::check
