#include "faults/catalogue/bug_switch.hpp"

bool lockstep::check::switch_on(std::string_view bug) { return bug.empty(); }
std::string_view lockstep::check::why_stale(std::string_view /*bug*/) { return {}; }
